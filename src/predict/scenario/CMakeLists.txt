cnuas_library(scenario
  SOURCES aicb.cc checkpoint.cc digest.cc fabric_tables.cc hand_written.cc scenario.cc settings.cc
  USES cnuas_training OpenSSL::Crypto)
target_compile_options(cnuas_scenario PRIVATE -Og)
