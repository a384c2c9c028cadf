find_package(CLI11 REQUIRED)

cnuas_library(cli
  SOURCES arguments.cc parser.cc
  USES cnuas_base CLI11::CLI11)
target_compile_definitions(cnuas_cli PRIVATE CNUAS_VERSION="${PROJECT_VERSION}")
target_compile_options(cnuas_cli PRIVATE -O0)

add_executable(cnuas-vswitchd vswitchd_main.cc)
target_link_libraries(cnuas-vswitchd PRIVATE cnuas_cli cnuas_switch)

add_executable(cnuas main.cc decode_command.cc)
target_link_libraries(cnuas PRIVATE cnuas_cli cnuas_capture)
