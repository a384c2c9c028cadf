find_package(tomlplusplus REQUIRED)

cnuas_library(base
  SOURCES dimension.cc error.cc file_version.cc output_file.cc quantity.cc scheduler.cc spelling.cc text_file.cc
          text_table.cc toml_reader.cc
  USES fmt::fmt
  TESTS base_test.cc output_file_test.cc quantity_test.cc toml_reader_test.cc)
target_link_libraries(cnuas_base PRIVATE tomlplusplus::tomlplusplus)
