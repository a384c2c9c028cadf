# The switches, adapters and cables of a running lab.
cnuas_library(lab_fabric
  SOURCES capture.cc faults.cc peer_fabric.cc subnets.cc
  USES cnuas_lab_control cnuas_capture cnuas_host cnuas_link_switch cnuas_switch)
