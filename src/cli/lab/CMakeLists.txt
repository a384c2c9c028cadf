# This target has just what host mode needs, and is all that the demo builds.
add_executable(cnuas
  capture_command.cc
  decode_command.cc
  demo_command.cc
  doctor_command.cc
  guest_commands.cc
  guest_exec.cc
  host_task.cc
  lab_commands.cc
  launcher_commands.cc
  main.cc
  management_wait.cc
  operation_commands.cc
  program_commands.cc
  wait_command.cc)
target_link_libraries(cnuas PRIVATE cnuas_lab_options cnuas_split_options cnuas_capture)
target_include_directories(cnuas PRIVATE ${PROJECT_SOURCE_DIR}/abi)
target_compile_options(cnuas PRIVATE ${QUICK_OG})
add_dependencies(cnuas cnuasd cnuas_preload guest_sources)
configure_file(${PROJECT_SOURCE_DIR}/examples/demo.sh ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cnuas/demo.sh COPYONLY)
