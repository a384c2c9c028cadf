cnuas_library(training
  SOURCES collectives.cc exchange.cc expert_routing.cc groups.cc lowering.cc model_trace.cc plan.cc ranks.cc
          simulation.cc trace.cc
  USES cnuas_network
  TESTS lowering_test.cc simulation_test.cc)
