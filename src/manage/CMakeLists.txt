# What `cnuas up --manage` needs beyond the lab's daemon.
add_custom_target(management)

cnuas_library(modbus SOURCES modbus/segment.cc USES cnuas_base TESTS modbus/segment_test.cc)
find_library(MODBUS modbus REQUIRED)
cnuas_library(modbus_master SOURCES modbus/master.cc USES cnuas_os ${MODBUS} TESTS modbus/master_test.cc)
cnuas_library(readings SOURCES shelf/readings.cc)

cnuas_library(shelf
  SOURCES shelf/emulator.cc shelf/master_ends.cc shelf/monitor.cc shelf/shelf.cc
  USES cnuas_modbus cnuas_os cnuas_readings)

cnuas_library(board
  SOURCES
    bmc/board/ast2600.cc
    bmc/board/board.cc
    bmc/board/console.cc
    bmc/board/ethernet_tap.cc
    bmc/board/host_machine.cc
    bmc/board/ipmi_gate.cc
    bmc/board/ipmi_port.cc
    bmc/board/redfish_relay.cc
  USES cnuas_cmis cnuas_shelf
  TESTS bmc/board/board_test.cc bmc/board/ipmi_gate_test.cc bmc/board/redfish_relay_test.cc)

add_subdirectory(bmc)
