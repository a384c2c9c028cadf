cnuas_library(training
  SOURCES collectives.cc exchange.cc expert_routing.cc groups.cc lowering.cc model_trace.cc
          nccl_graph.cc nccl_schedule.cc nccl_traffic.cc nccl_tuning.cc pass_order.cc plan.cc ranks.cc simulation.cc trace.cc
  USES cnuas_network
  TESTS lowering_test.cc nccl_test.cc simulation_test.cc
  TEST_USES cnuas_system)
# Fused multiply-add would make paces, and so the results, depend on the processor.
target_compile_options(cnuas_training PRIVATE -ffp-contract=off)
