# Explanations of what went wrong, for `cnuas why`.
cnuas_library(lab_why
  SOURCES advice.cc diagnosis.cc explanations.cc journal.cc probes.cc program_ends.cc
  USES cnuas_lab_fabric
  TESTS journal_test.cc
  TEST_USES cnuas_nic_bench)
