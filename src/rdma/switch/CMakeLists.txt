cnuas_library(switch
  SOURCES
    counters.cc
    ethernet_bridge.cc
    infiniband_relay.cc
    management.cc
    spanning_tree.cc
    switch.cc
    switch_sockets.cc
  USES cnuas_wire cnuas_os nlohmann_json::nlohmann_json
  TESTS switch_test.cc)
