cnuas_cuda_library(cnuasrt libcnuasrt.so
  registry.cc ../driver/dma_buf_api.cc
  copy_api.cc cublas_api.cc curand_api.cc device_api.cc graph_api.cc launch_api.cc memory_api.cc per_thread_api.cc
  pool_api.cc stream_api.cc)
target_link_libraries(cnuasrt PRIVATE cnuas_device)
# With NVML loaded already, a program that opens it by name gets ours.
cnuas_uses_cuda(cnuasrt cuda_driver nvml)
set_source_files_properties(curand_api.cc PROPERTIES COMPILE_OPTIONS -O2
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/../include)
