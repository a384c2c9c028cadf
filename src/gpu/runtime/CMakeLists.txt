add_library(cnuasrt SHARED
  allocator.cc boundary.cc copies.cc peers.cc registry.cc runtime.cc session.cc
  copy_api.cc cublas_api.cc curand_api.cc device_api.cc event_api.cc launch_api.cc memory_api.cc per_thread_api.cc stream_api.cc)
target_link_libraries(cnuasrt PRIVATE cnuas_access)
target_compile_options(cnuasrt PRIVATE ${QUICK_OG})
set_source_files_properties(curand_api.cc PROPERTIES COMPILE_OPTIONS -O2
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/../include)
# Its threads outlive any dlclose.
target_link_options(cnuasrt PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:--as-needed)
