# What runs programs on the fabric's adapters: host-mode blades and guests.
cnuas_library(lab_blades
  SOURCES accelerators.cc agent_relay.cc blade_network.cc guest.cc qemu.cc
  USES cnuas_lab_fabric cnuas_function)
