cmake_minimum_required(VERSION 3.25)
project(cnuas VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Designated initialisers leave fields out on purpose, hence the last flag.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wnon-virtual-dtor -Wno-sign-conversion
                    -Wno-missing-field-initializers)
include_directories(src)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(GTest QUIET)
if(NOT TARGET GTest::gmock_main)
  message(STATUS "GoogleTest and GoogleMock are missing, so the unit tests are left out")
endif()

enable_testing()
include(cmake/library.cmake)

add_subdirectory(src/base)
add_subdirectory(src/os)
add_subdirectory(src/pci)
add_subdirectory(src/rdma)
add_subdirectory(src/gpu)
add_subdirectory(src/lab)
add_subdirectory(src/predict)
add_subdirectory(src/cli)
add_subdirectory(tests/connections)
add_subdirectory(guest)
if(TARGET GTest::gmock_main)
  add_subdirectory(tests/verbs)
endif()
