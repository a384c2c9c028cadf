cnuas_library(scenario
  SOURCES aicb.cc benchmark.cc checkpoint.cc fabric.cc fabric_tables.cc faults.cc hand_written.cc
    imported.cc input_files.cc jobs.cc scenario.cc settings.cc transports.cc
  USES cnuas_crypto cnuas_import cnuas_system cnuas_training
  TESTS scenario_test.cc)
target_compile_options(cnuas_scenario PRIVATE ${QUICK_OG})
