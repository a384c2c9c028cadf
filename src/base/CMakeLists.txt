find_package(tomlplusplus REQUIRED)

cnuas_library(base
  SOURCES dimension.cc error.cc file_version.cc output_file.cc parameter.cc quantity.cc scheduler.cc spelling.cc
          text_file.cc text_table.cc toml_reader.cc
  USES fmt::fmt
  TESTS base_test.cc output_file_test.cc quantity_test.cc toml_reader_test.cc)
target_link_libraries(cnuas_base PRIVATE tomlplusplus::tomlplusplus)

# Apart from the rest, so that only the programs that need GnuTLS load it.
find_package(GnuTLS REQUIRED)
cnuas_library(crypto SOURCES crypto.cc USES fmt::fmt GnuTLS::GnuTLS)

# Apart from the rest, so that what is loaded into users' programs has no JSON parser in it.
cnuas_library(record
  SOURCES json.cc json_schema.cc record.cc record_table.cc scalar.cc
  USES cnuas_base
  TESTS record_test.cc)
target_link_libraries(cnuas_record PRIVATE nlohmann_json::nlohmann_json)
