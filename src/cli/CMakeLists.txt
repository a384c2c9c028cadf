find_package(CLI11 REQUIRED)

cnuas_library(cli
  SOURCES arguments.cc file_guard.cc parser.cc
  USES cnuas_base cnuas_os CLI11::CLI11)
target_compile_definitions(cnuas_cli PRIVATE CNUAS_VERSION="${PROJECT_VERSION}")
target_compile_options(cnuas_cli PRIVATE -O0)

add_executable(cnuas-vswitchd vswitchd_main.cc)
target_link_libraries(cnuas-vswitchd PRIVATE cnuas_cli cnuas_subnet)

add_executable(cnuasgpu-link-switchd link_switchd_main.cc)
add_executable(cnuaslink-cli link_cli_main.cc)
foreach(program cnuasgpu-link-switchd cnuaslink-cli)
  target_link_libraries(${program} PRIVATE cnuas_cli cnuas_link_switch)
  target_compile_options(${program} PRIVATE -O0)
endforeach()

cnuas_library(lab_options SOURCES lab_options.cc USES cnuas_cli cnuas_lab)

add_executable(cnuasd cnuasd_main.cc)
target_link_libraries(cnuasd PRIVATE cnuas_lab_options)

cnuas_library(split_options SOURCES split_options.cc USES cnuas_cli cnuas_task)
add_executable(cnuas-hostd hostd_main.cc)
target_link_libraries(cnuas-hostd PRIVATE cnuas_lab_options cnuas_split_options cnuas_hosts)
set_source_files_properties(hostd_main.cc split_options.cc PROPERTIES COMPILE_OPTIONS -O0)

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
  program_commands.cc
  wait_command.cc)
target_link_libraries(cnuas PRIVATE cnuas_lab_options cnuas_split_options cnuas_capture)
target_compile_options(cnuas PRIVATE -Og)
add_dependencies(cnuas cnuasd cnuas_preload guest_sources)
configure_file(${PROJECT_SOURCE_DIR}/examples/demo.sh ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cnuas/demo.sh COPYONLY)

# cnuas_part(WORD SOURCES ... USES ...): the program to which `cnuas WORD` hands over. main.cc lists them.
function(cnuas_part word)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;USES")
  add_executable(cnuas-${word} ${part_SOURCES})
  target_link_libraries(cnuas-${word} PRIVATE cnuas_cli ${part_USES})
endfunction()

cnuas_part(sim SOURCES sim_bench.cc sim_generators.cc sim_main.cc sim_request.cc sim_run.cc sim_step.cc
  sim_sweep.cc
  USES cnuas_host_mesh cnuas_plan cnuas_report cnuas_split_options cnuas_step)
target_compile_options(cnuas-sim PRIVATE -Og)
if(TARGET cnuas_api)
  cnuas_part(serve SOURCES serve_main.cc USES cnuas_api cnuas_facility)
  add_dependencies(cnuas-serve cnuas web)
endif()
cnuas_part(timing SOURCES timing_main.cc USES cnuas_timing)
cnuas_part(facility SOURCES facility_bridge.cc facility_main.cc USES cnuas_facility cnuas_lab)
set_source_files_properties(facility_bridge.cc facility_main.cc timing_main.cc PROPERTIES COMPILE_OPTIONS -Og)
cnuas_part(launch SOURCES launch_main.cc launch_recording.cc recorded_job.cc USES cnuas_import cnuas_lab)
target_compile_options(cnuas-launch PRIVATE -O0)
