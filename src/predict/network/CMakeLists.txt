cnuas_library(network
  SOURCES dcqcn.cc episodes.cc fabric_design.cc island.cc layout.cc network.cc network_flows.cc nvlink.cc
          router.cc settings.cc simai_conf.cc station.cc steady_state.cc topology.cc units.cc wiring.cc
          word_reader.cc worker_pool.cc
  USES cnuas_formats Threads::Threads
  TESTS network_test.cc)
# Fused multiply-add would make DCQCN's rates, and so the results, depend on the processor.
target_compile_options(cnuas_network PRIVATE -ffp-contract=off)
# Vectorising would undo Packet::copy_from.
set_source_files_properties(station.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-tree-vectorize")
