cnuas_library(access SOURCES blade.cc device_nodes.cc discovery.cc USES cnuas_gpu_calls cnuas_os)
target_compile_options(cnuas_access PRIVATE ${QUICK_OG})
