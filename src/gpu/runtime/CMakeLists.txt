add_library(cnuasrt SHARED
  cublas_api.cc device_api.cc launch_api.cc memory_api.cc peers.cc registry.cc runtime.cc session.cc stream_api.cc)
target_link_libraries(cnuasrt PRIVATE cnuas_access)
target_compile_options(cnuasrt PRIVATE -Og)
# Its threads outlive any dlclose.
target_link_options(cnuasrt PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:--as-needed)
