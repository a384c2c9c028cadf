# The daemon, and the handlers of its operations.
cnuas_library(lab_service
  SOURCES
    activity_operations.cc
    bmc_operations.cc
    daemon.cc
    descriptions.cc
    fault_operations.cc
    gpu_operations.cc
    guest_operations.cc
    link_operations.cc
    nic_operations.cc
    operations.cc
    service.cc
    shelf_operations.cc
    subnet_operations.cc
    why_operations.cc
  USES cnuas_lab_running)
# These only build reports, where optimising nlohmann-json costs much compile time and gains little.
target_compile_options(cnuas_lab_service PRIVATE ${QUICK_OG})
