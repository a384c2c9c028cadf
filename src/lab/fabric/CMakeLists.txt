# The switches, adapters and cables of a running lab.
cnuas_library(lab_fabric
  SOURCES capture_server.cc fabric.cc faults.cc peer_fabric.cc subnets.cc switch_access.cc
  USES cnuas_lab_control cnuas_capture cnuas_subnet cnuas_link_switch cnuas_switch_sockets)
