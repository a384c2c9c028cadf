# The BMC's own software. firmware/bmc builds this folder too, for the AST2600. The board is the lab's side.
cnuas_library(cmis SOURCES cmis.cc USES fmt::fmt)

find_library(SYSTEMD systemd)
if(NOT SYSTEMD)
  message(STATUS "libsystemd is missing, so the BMCs' services are left out")
  return()
endif()

# None of this is on a hot path, and optimising it would double its compile time.
add_compile_options(${QUICK_OG})
cnuas_library(dbus SOURCES dbus/bus.cc dbus/message.cc dbus/object.cc dbus/sensor.cc USES cnuas_os ${SYSTEMD})

function(add_service name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE cnuas_dbus ${arg_USES})
  add_dependencies(management ${name})
endfunction()

add_service(cnuas-rackmond
  SOURCES services/rackmond_main.cc services/sweeper.cc
  USES cnuas_modbus_master cnuas_readings Threads::Threads)

if(NOT TARGET cnuas_http OR NOT TARGET cnuas_crypto)
  message(STATUS "libmicrohttpd or GnuTLS is missing, so of the BMCs' services only cnuas-rackmond is built")
  return()
endif()

add_service(cnuas-bmcd
  SOURCES
    services/bmcd_main.cc
    services/event_log.cc
    services/inventory.cc
    services/ipmi.cc
    services/ipmi_records.cc
    services/mapper.cc
    services/mirror.cc
    services/panel.cc
    services/pins.cc
    services/power_control.cc
  USES cnuas_cmis)

# Only host processes need it. On the AST2600, nothing but the board can reach ipmi_sim.
if(NOT CMAKE_CROSSCOMPILING)
  add_library(cnuas-ipmi-line MODULE services/ipmi_line_preload.cc)
  target_compile_options(cnuas-ipmi-line PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
  target_link_options(cnuas-ipmi-line PRIVATE -fno-sanitize=all)
  add_dependencies(cnuas-bmcd cnuas-ipmi-line)
endif()

add_service(cnuas-redfishd
  SOURCES
    redfish/access_resources.cc
    redfish/accounts.cc
    redfish/certificate.cc
    redfish/chassis_resources.cc
    redfish/findings.cc
    redfish/power_resources.cc
    redfish/redfishd_main.cc
    redfish/service.cc
    redfish/system_resources.cc
  USES cnuas_crypto cnuas_http nlohmann_json::nlohmann_json)
target_compile_definitions(cnuas-redfishd PRIVATE CNUAS_VERSION="${PROJECT_VERSION}")
