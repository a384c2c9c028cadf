find_package(Protobuf REQUIRED)
find_package(yaml-cpp REQUIRED)
protobuf_generate_cpp(chakra_source chakra_header chakra.proto)
# clang-tidy needs the header before anything is built.
add_custom_target(chakra_schema DEPENDS ${chakra_header})

cnuas_library(import
  SOURCES astra_topology.cc chakra_file.cc chakra_plan.cc connection_matrix.cc foreign_formats.cc hpcc_topology.cc
          plan_builder.cc ${chakra_source}
  USES cnuas_training)
target_link_libraries(cnuas_import PRIVATE nlohmann_json::nlohmann_json protobuf::libprotobuf-lite yaml-cpp)
add_dependencies(cnuas_import chakra_schema)
target_include_directories(cnuas_import SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(cnuas_import PRIVATE ${QUICK_OG})
set_source_files_properties(${chakra_source} PROPERTIES COMPILE_OPTIONS "-O2;-w")
