# A project of its own, whose RDMA tests run under Cnuas. Copy it as a start; docs/ci.md explains it.
cmake_minimum_required(VERSION 3.21)
project(rdma_tests LANGUAGES C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(RDMA REQUIRED IMPORTED_TARGET librdmacm libibverbs)

# The program knows nothing of Cnuas, and runs on real adapters as it is.
add_executable(transfer transfer.c)
target_link_libraries(transfer PRIVATE PkgConfig::RDMA)

enable_testing()
find_package(Cnuas REQUIRED)

# add_transfer_test(NAME OPERATION [OPTION of `cnuas run`...])
# Each test has a lab to itself, so they can all use the same blades and port at the same time.
function(add_transfer_test name operation)
  add_test(NAME ${name}
    COMMAND Cnuas::cnuas run ${ARGN} -- sh ${PROJECT_SOURCE_DIR}/pair.sh $<TARGET_FILE:transfer> ${operation})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endfunction()

foreach(operation IN ITEMS send write read)
  add_transfer_test(${operation}_roce ${operation} --blades a0,b0)
  add_transfer_test(${operation}_infiniband ${operation} --blades a0,b0 --link-layer ib)
  add_transfer_test(${operation}_lossy ${operation} --blades a0,b0 ${PROJECT_SOURCE_DIR}/lossy.toml)
endforeach()
