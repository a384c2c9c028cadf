# An ordinary CUDA project, with nothing in it about Cnuas. docs/cmake.md builds it.
cmake_minimum_required(VERSION 3.20)
project(squares LANGUAGES CXX CUDA)
find_package(CUDAToolkit 12 REQUIRED)

add_library(kernels STATIC square.cu sum.cu)
set_target_properties(kernels PROPERTIES
  CUDA_ARCHITECTURES "70;80" CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)

add_executable(squares main.cc)
target_link_libraries(squares PRIVATE kernels CUDA::cudart)
