# The BMC's services on their own, for cross-compiling: by build.sh, and by meta-cnuas for cnuas-rackmond.
cmake_minimum_required(VERSION 3.25)
file(STRINGS ../../CMakeLists.txt declaration REGEX "^project")
string(REGEX MATCH "[0-9.]+" version "${declaration}")
project(cnuas_bmc VERSION ${version} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(src ${CMAKE_CURRENT_SOURCE_DIR}/../../src)
include_directories(${src})
include(../../cmake/library.cmake)
find_package(fmt REQUIRED)
find_package(nlohmann_json QUIET)
find_package(Threads REQUIRED)

# Only those parts of the floor that the services stand on.
set(floor base/error.cc base/output_file.cc base/scheduler.cc base/text_file.cc os/child.cc os/child_process.cc
          os/event_loop.cc os/fd.cc os/loopback.cc os/process.cc os/program.cc os/serial_line.cc os/socket_diag.cc
          os/socket_owner.cc)
list(TRANSFORM floor PREPEND ${src}/)
cnuas_library(os SOURCES ${floor} USES fmt::fmt)
cnuas_library(readings SOURCES ${src}/manage/shelf/readings.cc)
find_library(MODBUS modbus REQUIRED)
cnuas_library(modbus_master SOURCES ${src}/manage/modbus/master.cc USES cnuas_os ${MODBUS})
find_library(GNUTLS gnutls)
if(GNUTLS)
  cnuas_library(crypto SOURCES ${src}/base/crypto.cc USES fmt::fmt ${GNUTLS})
endif()

add_custom_target(management)
add_subdirectory(${src}/http http)
add_subdirectory(${src}/manage/bmc services)
get_target_property(services management MANUALLY_ADDED_DEPENDENCIES)
install(TARGETS ${services})
