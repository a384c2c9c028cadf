# What a lab's daemon and its clients share: where the lab is, and how to ask it for something.
cnuas_library(lab_control
  SOURCES blade_environment.cc capture.cc client.cc lab_directory.cc leftovers.cc log.cc subnet_claim.cc
  USES cnuas_plan cnuas_os cnuas_lab_service nlohmann_json::nlohmann_json)
target_compile_options(cnuas_lab_control PRIVATE ${QUICK_OG})
