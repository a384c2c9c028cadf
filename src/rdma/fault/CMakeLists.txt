cnuas_library(fault
  SOURCES fault_spec.cc injector.cc
  USES cnuas_nic
  TESTS fault_test.cc
  TEST_USES cnuas_nic_bench)
