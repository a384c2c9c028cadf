# What runs programs on the fabric's adapters: host-mode blades and guests.
cnuas_library(lab_blades
  SOURCES accelerators.cc agent_relay.cc blade_network.cc blades.cc guest.cc host_blade.cc program_meter.cc qemu.cc
  USES cnuas_lab_fabric cnuas_function cnuas_host)
