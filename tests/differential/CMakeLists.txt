# It runs on blades, so pytest starts it (linux_comparison.py) and CTest does not.
pkg_check_modules(RDMACM IMPORTED_TARGET librdmacm libibverbs)
if(NOT RDMACM_FOUND)
  message(STATUS "librdmacm is missing, so the comparison with Linux is left out")
  return()
endif()

add_executable(random_calls main.cc rdma_cm.cc verbs.cc)
target_link_libraries(random_calls PRIVATE cnuas_base PkgConfig::RDMACM)
target_compile_options(random_calls PRIVATE ${QUICK_O0})
set_target_properties(random_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
