# What a lab's daemon and its clients share: where the lab is, and what can be asked of it.
cnuas_library(lab_control
  SOURCES
    activity_operations.cc
    blade_environment.cc
    blade_operations.cc
    bmc_operations.cc
    capture.cc
    client.cc
    command_results.cc
    fault_operations.cc
    gpu_operations.cc
    lab_directory.cc
    lab_operations.cc
    leftovers.cc
    link_operations.cc
    log.cc
    merge.cc
    nic_operations.cc
    operation.cc
    plan_description.cc
    protocol.cc
    shelf_operations.cc
    subnet_claim.cc
    subnet_operations.cc
    switch_operations.cc
    why_operations.cc
  USES cnuas_plan cnuas_os cnuas_link_reports cnuas_switch_commands
  TESTS merge_test.cc operation_test.cc)
# Nothing here runs on the data thread, so optimising it would cost compile time and gain little.
target_compile_options(cnuas_lab_control PRIVATE ${QUICK_O0})
