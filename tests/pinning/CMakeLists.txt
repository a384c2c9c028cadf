# These run on a blade, so pytest (test_pinning.py) and the benchmarks start them, and CTest does not.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
include_directories(../verbs)

add_executable(allocation_cost allocation_cost.cc)
target_link_libraries(allocation_cost PRIVATE cnuas_verbs_endpoint)

pkg_check_modules(memory_hooks QUIET ucx libfabric)
if(NOT memory_hooks_FOUND)
  message(STATUS "UCX's or libfabric's headers are missing, so the tests of pinning are left out")
  return()
endif()
add_executable(pinning_check check_main.cc images_test.cc kept_test.cc registered.cc shared_test.cc)
target_link_libraries(pinning_check PRIVATE cnuas_verbs_endpoint GTest::gtest)
target_compile_options(pinning_check PRIVATE ${QUICK_O0})
set_target_properties(pinning_check PROPERTIES UNITY_BUILD ON)
