# These run on blades, so pytest (test_connections.py) and the benchmarks start them, and CTest does not.
pkg_check_modules(RDMACM IMPORTED_TARGET librdmacm libibverbs)
if(NOT RDMACM_FOUND)
  message(STATUS "librdmacm is missing, so the rdma_cm checks and benchmark are left out")
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(connection_channel STATIC channel.cc)
target_link_libraries(connection_channel PUBLIC PkgConfig::RDMACM)

add_executable(connection_churn churn_main.cc)
target_link_libraries(connection_churn PRIVATE connection_channel)

if(TARGET GTest::gtest_main)
  add_executable(connections_check connections_test.cc)
  target_link_libraries(connections_check PRIVATE connection_channel GTest::gtest_main)
  target_compile_options(connections_check PRIVATE ${QUICK_O0})
endif()
