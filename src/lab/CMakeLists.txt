# Lab files and plans. Nothing here runs a device.
cnuas_library(plan
  SOURCES fat_tree.cc hosts/placement.cc ibnetdiscover.cc lab_file.cc manage_plan.cc plan.cc plan_builder.cc setting_tables.cc
  USES cnuas_base cnuas_fault cnuas_wire
  TESTS hosts/placement_test.cc ibnetdiscover_test.cc lab_file_test.cc)

cnuas_library(lab
  SOURCES
    accelerators.cc
    activity_operations.cc
    agent_relay.cc
    blade_environment.cc
    blade_network.cc
    blade_power.cc
    bmc_operations.cc
    boards.cc
    capture.cc
    client.cc
    daemon.cc
    descriptions.cc
    diagnosis.cc
    fault_operations.cc
    faults.cc
    gpu_operations.cc
    guest.cc
    guest_operations.cc
    journal.cc
    lab.cc
    lab_directory.cc
    link_operations.cc
    log.cc
    management.cc
    nic_operations.cc
    operations.cc
    program_meter.cc
    peer_fabric.cc
    qemu.cc
    rack_power.cc
    service.cc
    shelf_operations.cc
    subnet_claim.cc
    subnet_operations.cc
    subnets.cc
    why_operations.cc
  USES cnuas_plan cnuas_os cnuas_capture cnuas_function cnuas_host cnuas_link_switch cnuas_switch nlohmann_json::nlohmann_json)
# These only build reports, where optimising nlohmann-json costs much compile time and gains little.
set_source_files_properties(client.cc descriptions.cc gpu_operations.cc guest_operations.cc nic_operations.cc operations.cc service.cc subnet_operations.cc
  diagnosis.cc fault_operations.cc why_operations.cc
  PROPERTIES COMPILE_OPTIONS -Og)
set_source_files_properties(link_operations.cc peer_fabric.cc PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(cnuas_lab PUBLIC cnuas_board)
set_source_files_properties(bmc_operations.cc shelf_operations.cc PROPERTIES COMPILE_OPTIONS -Og)

add_subdirectory(hosts)
