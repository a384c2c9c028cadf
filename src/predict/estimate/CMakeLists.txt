cnuas_library(estimate
  SOURCES census.cc estimate.cc excerpt.cc interval.cc referee.cc sampler.cc samples.cc slices.cc statistics.cc
  USES cnuas_training
  TESTS estimate_test.cc
  TEST_USES cnuas_system)
# Fused multiply-add would make the estimates depend on the processor.
target_compile_options(cnuas_estimate PRIVATE -ffp-contract=off)
