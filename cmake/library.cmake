add_custom_target(unit_tests)

# Code that is on no hot path names one of these, so that a developer's build on two cores is quick. In any other
# build they are empty, and all the code is optimised.
option(CNUAS_QUICK_BUILD "Optimise only the hot paths" OFF)
set(QUICK_O0 $<$<BOOL:${CNUAS_QUICK_BUILD}>:-O0>)
set(QUICK_OG $<$<BOOL:${CNUAS_QUICK_BUILD}>:-Og>)

# cnuas_library(NAME SOURCES ... [USES ...] [TESTS ...] [TEST_USES ...] [CASES_THAT_MAY_SKIP ...])
# Makes the static library cnuas_NAME and, from TESTS, the test program NAME_test. ctest knows only whole programs,
# so each case that may skip runs by itself, and a skip by any other case fails.
function(cnuas_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;TESTS;TEST_USES;CASES_THAT_MAY_SKIP")
  add_library(cnuas_${name} STATIC ${arg_SOURCES})
  target_link_libraries(cnuas_${name} PUBLIC ${arg_USES})

  if(arg_TESTS AND TARGET GTest::gmock_main)
    add_executable(${name}_test ${arg_TESTS})
    target_link_libraries(${name}_test PRIVATE cnuas_${name} ${arg_TEST_USES} GTest::gmock_main)
    # Optimising GoogleTest's macros triples the compile time and gains nothing.
    target_compile_options(${name}_test PRIVATE ${QUICK_O0})
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_dependencies(unit_tests ${name}_test)
    list(JOIN arg_CASES_THAT_MAY_SKIP ":" set_apart)
    add_test(NAME ${name} COMMAND ${name}_test --gtest_filter=-${set_apart} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "  SKIPPED ")
    foreach(case IN LISTS arg_CASES_THAT_MAY_SKIP)
      add_test(NAME ${case} COMMAND ${name}_test --gtest_filter=${case} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
      set_tests_properties(${case} PROPERTIES
        SKIP_REGULAR_EXPRESSION "  SKIPPED " FAIL_REGULAR_EXPRESSION "Running 0 tests")
    endforeach()
    # The label is the wing, or the floor's folder: `ctest -L rdma`. The lock is there because two runs of one
    # program at once could choose the same name for their JUnit files.
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
    string(REGEX MATCH "^(src/)?([^/]+)" folder ${folder})
    set_tests_properties(${name} ${arg_CASES_THAT_MAY_SKIP} PROPERTIES
      TIMEOUT 600 LABELS ${CMAKE_MATCH_2} RESOURCE_LOCK ${name}_test)
  endif()
endfunction()
