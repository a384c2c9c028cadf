cnuas_cuda_library(nvml libnvidia-ml.so.1 nvml_api.cc)
target_link_libraries(nvml PRIVATE fmt::fmt)
target_compile_definitions(nvml PRIVATE CNUAS_VERSION="${PROJECT_VERSION}")
cnuas_uses_cuda(nvml cuda_driver)
