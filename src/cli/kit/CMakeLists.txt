# What every command is made from.
find_package(CLI11 REQUIRED)

cnuas_library(cli
  SOURCES arguments.cc file_guard.cc parser.cc
  USES cnuas_base cnuas_os CLI11::CLI11)
target_compile_definitions(cnuas_cli PRIVATE CNUAS_VERSION="${PROJECT_VERSION}")
target_compile_options(cnuas_cli PRIVATE ${QUICK_O0})

cnuas_library(lab_options SOURCES lab_options.cc USES cnuas_cli cnuas_lab_control)
cnuas_library(split_options SOURCES split_options.cc USES cnuas_cli cnuas_task)
target_compile_options(cnuas_split_options PRIVATE ${QUICK_O0})

# cnuas_part(WORD SOURCES ... USES ...): the program to which `cnuas WORD` hands over. cli/lab/main.cc lists them.
function(cnuas_part word)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;USES")
  add_executable(cnuas-${word} ${part_SOURCES})
  target_link_libraries(cnuas-${word} PRIVATE cnuas_cli ${part_USES})
endfunction()
