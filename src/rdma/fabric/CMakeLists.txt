cnuas_library(fabric
  SOURCES frame.cc lossy_cable.cc port.cc
  USES cnuas_base)
