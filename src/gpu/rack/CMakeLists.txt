cnuas_library(gpu_rack SOURCES accelerator.cc USES cnuas_device cnuas_os)

add_executable(cnuas-gpud main.cc)
target_link_libraries(cnuas-gpud PRIVATE cnuas_gpu_function cnuas_gpu_rack)
target_compile_options(cnuas-gpud PRIVATE ${QUICK_OG})
