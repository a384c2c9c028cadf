cnuas_library(formats
  SOURCES csv_reader.cc escape.cc plot.cc
  USES cnuas_base)
target_link_libraries(cnuas_formats PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(cnuas_formats PRIVATE ${QUICK_OG})
