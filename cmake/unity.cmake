# ./dev demo has five minutes from a bare machine, and most of compiling these is reading the same headers again.
# So each is compiled as one file, and two files of one library cannot have the same private name.
set(joined
  cnuas_base cnuas_os cnuas_pci cnuas_record
  cnuas_capture cnuas_cm cnuas_fabric cnuas_function cnuas_host cnuas_nic cnuas_subnet cnuas_switch
  cnuas_link_switch cnuas_board cnuas_shelf
  cnuas_plan cnuas_lab_control cnuas_lab_fabric cnuas_lab_blades cnuas_lab_why cnuas_lab_power cnuas_lab_service cnuas)
set_target_properties(${joined} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
foreach(target IN LISTS joined)
  # GCC takes an included source for a header, where a member of a private type would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  # CMake includes them by their full paths, which would otherwise end up in the programs' messages.
  target_compile_options(${target} PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
endforeach()

# These run seldom, or off the data thread, so the developer's build spends little time on them.
foreach(target IN ITEMS cnuas_board cnuas_cmis cnuas_shelf cnuas_lab_power cnuas_lab_running cnuas_lab_why cnuas_worker
                        cnuas_record cnuas_lab_options)
  target_compile_options(${target} PRIVATE ${QUICK_OG})
endforeach()
foreach(target IN ITEMS cnuas_plan cnuas_lab_blades cnuas_lab_fabric)
  target_compile_options(${target} PRIVATE $<$<BOOL:${CNUAS_QUICK_BUILD}>:-O1>)
endforeach()
