# Tunes the build of ./dev sanitize and ./dev fuzz, whose compile time CI pays on every cold run. It is included
# last, so that its options come after each target's own.

function(collect_targets directory result)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    collect_targets(${child} more)
    list(APPEND targets ${more})
  endforeach()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

collect_targets(${PROJECT_SOURCE_DIR} all_targets)

# Targets differ in flags that the headers do not depend on, which clang would refuse if it looked.
set(share_headers "SHELL:-Xclang -fno-pch-timestamp" "SHELL:-Xclang -fno-validate-pch")
file(CONFIGURE OUTPUT empty.cc CONTENT "")
foreach(kind IN ITEMS product tests)
  add_library(${kind}_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_link_libraries(${kind}_headers PRIVATE fmt::fmt)
  target_compile_options(${kind}_headers PRIVATE ${share_headers})
  target_precompile_headers(${kind}_headers PRIVATE cmake/precompiled.h)
endforeach()
target_precompile_headers(tests_headers PRIVATE <gmock/gmock.h>)

foreach(target IN LISTS all_targets)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "UTILITY|INTERFACE")
    continue()
  endif()
  target_compile_options(${target} PRIVATE -fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/unsanitized.txt)
  if(target MATCHES "^cnuas_simd_")
    # These choose code by the processor's macros, which a precompiled header would replace.
    target_compile_options(${target} PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
  elseif(target MATCHES "_test$")
    target_compile_options(${target} PRIVATE ${share_headers} -fno-sanitize=fuzzer-no-link)
    target_precompile_headers(${target} REUSE_FROM tests_headers)
  else()
    target_compile_options(${target} PRIVATE ${share_headers} -O1)
    target_precompile_headers(${target} REUSE_FROM product_headers)
  endif()
endforeach()

# Nothing spends time in these, and optimising their templates would take long.
set_source_files_properties(src/base/toml_reader.cc src/rdma/switch/management.cc src/gpu/link/management.cc
  TARGET_DIRECTORY cnuas_base cnuas_switch cnuas_link_switch
  PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=fuzzer-no-link")
