cnuas_library(subnet
  SOURCES
    directed_route.cc
    hardware.cc
    mad_port.cc
    managed_node.cc
    multicast_groups.cc
    path_limits.cc
    performance_agent.cc
    rmpp.cc
    routing.cc
    sa_client.cc
    sa_queries.cc
    smp_queue.cc
    subnet_agent.cc
    subnet_manager.cc
    sweep.cc
  USES cnuas_nic cnuas_switch
  TESTS subnet_test.cc)
