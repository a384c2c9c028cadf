# Uses an installed Cnuas's libraries as a user's project would.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)
find_package(Cnuas 0.1 REQUIRED COMPONENTS gpu)

add_executable(kernel)
cnuas_cuda_sources(kernel kernel.cu)
target_compile_definitions(kernel PRIVATE ANSWER=42)
target_link_libraries(kernel PRIVATE Cnuas::runtime)

add_executable(libraries libraries.cpp)
target_link_libraries(libraries PRIVATE Cnuas::ccl Cnuas::shmem)
