cnuas_library(fabric
  SOURCES dcb.cc escort.cc frame.cc lossy_cable.cc port.cc setting.cc shaping.cc
  USES cnuas_base)
