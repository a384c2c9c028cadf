cnuas_library(switch
  SOURCES
    back_pressure.cc
    counters.cc
    ethernet_bridge.cc
    infiniband_relay.cc
    management.cc
    port_queues.cc
    spanning_tree.cc
    switch.cc
    switch_sockets.cc
  USES cnuas_wire cnuas_os nlohmann_json::nlohmann_json
  TESTS congestion_test.cc lossless_test.cc switch_test.cc
  TEST_USES cnuas_nic_bench)
