# Runs on a blade, so pytest starts it (test_verbs.py) and CTest does not.
add_executable(verbs_check endpoint.cc faults_test.cc verbs_test.cc)
target_link_libraries(verbs_check PRIVATE GTest::gtest_main ibverbs)
target_compile_options(verbs_check PRIVATE -O0)
set_target_properties(verbs_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
