# What `cnuas up --manage` needs beyond the lab's daemon.
add_custom_target(management)

cnuas_library(modbus SOURCES modbus/segment.cc USES cnuas_base TESTS modbus/segment_test.cc)

cnuas_library(shelf
  SOURCES shelf/emulator.cc shelf/master_ends.cc shelf/monitor.cc shelf/readings.cc shelf/shelf.cc
  USES cnuas_modbus cnuas_os)
