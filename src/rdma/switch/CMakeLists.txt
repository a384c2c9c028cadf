# The `cnuas` client links this, and not the switch.
cnuas_library(switch_commands SOURCES commands.cc USES cnuas_fabric cnuas_record)
target_compile_options(cnuas_switch_commands PRIVATE ${QUICK_O0})

cnuas_library(switch
  SOURCES
    back_pressure.cc
    ethernet_bridge.cc
    infiniband_relay.cc
    management.cc
    port_queues.cc
    spanning_tree.cc
    switch.cc
  USES cnuas_switch_commands cnuas_wire
  TESTS congestion_test.cc lossless_test.cc switch_test.cc
  TEST_USES cnuas_nic_bench)
