cnuas_library(gpu_calls SOURCES calls.cc USES cnuas_device)
target_include_directories(cnuas_gpu_calls PUBLIC ${PROJECT_SOURCE_DIR}/abi)

cnuas_library(gpu_function SOURCES gpu_function.cc USES cnuas_gpu_calls cnuas_pci)
target_compile_options(cnuas_gpu_function PRIVATE ${QUICK_OG})
