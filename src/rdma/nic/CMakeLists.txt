cnuas_library(nic
  SOURCES
    adapter.cc
    burst.cc
    dcqcn.cc
    dma.cc
    memory_keys.cc
    neighbours.cc
    nic.cc
    nic_port.cc
    pacer.cc
    qp_transitions.cc
    queue_pair.cc
    requester_complete.cc
    requester_send.cc
    responder_execute.cc
    responder_reply.cc
    rxe_rings.cc
    shared_queues.cc
    work.cc
  USES cnuas_wire
  TESTS guest_test.cc property_test.cc reliable_test.cc resources_test.cc
  TEST_USES cnuas_nic_bench)

if(TARGET GTest::gmock_main)
  cnuas_library(nic_bench SOURCES test_bench.cc USES cnuas_nic GTest::gmock)
  target_compile_options(cnuas_nic_bench PRIVATE ${QUICK_OG})
endif()
