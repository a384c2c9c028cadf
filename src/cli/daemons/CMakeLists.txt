add_executable(cnuasd cnuasd_main.cc)
target_link_libraries(cnuasd PRIVATE cnuas_lab_options cnuas_lab_service)

add_executable(cnuas-hostd hostd_main.cc)
target_link_libraries(cnuas-hostd PRIVATE cnuas_lab_options cnuas_split_options cnuas_lab_split)
target_compile_options(cnuas-hostd PRIVATE ${QUICK_O0})

add_executable(cnuas-vswitchd vswitchd_main.cc)
target_link_libraries(cnuas-vswitchd PRIVATE cnuas_cli cnuas_subnet cnuas_switch_sockets)

add_executable(cnuasgpu-link-switchd link_switchd_main.cc)
target_link_libraries(cnuasgpu-link-switchd PRIVATE cnuas_cli cnuas_link_switch)
target_compile_options(cnuasgpu-link-switchd PRIVATE ${QUICK_O0})

add_executable(cnuaslink-cli link_cli_main.cc)
target_link_libraries(cnuaslink-cli PRIVATE cnuas_cli cnuas_link_reports)
target_compile_options(cnuaslink-cli PRIVATE ${QUICK_O0})
