cnuas_library(network
  SOURCES engine.cc engine_flows.cc episodes.cc fabric_design.cc huge_pages.cc island.cc layout.cc mailbox.cc memory_need.cc network.cc nvlink.cc
          rota.cc router.cc settings.cc simai_conf.cc station.cc steady_state.cc topology.cc transport/dcqcn.cc
          transport/choice.cc transport/extended.cc transport/hpcc.cc transport/nscc.cc
          units.cc wiring.cc word_reader.cc worker_pool.cc
  USES cnuas_formats Threads::Threads
  TESTS network_test.cc parts_test.cc transport/transports_test.cc)
# Fused multiply-add would make NVLink's rates, and so the results, depend on the processor.
target_compile_options(cnuas_network PRIVATE -ffp-contract=off)
