# Lab files and plans. Nothing here runs a device.
cnuas_library(plan
  SOURCES fat_tree.cc hosts/placement.cc ibnetdiscover.cc lab_file.cc manage_plan.cc plan.cc plan_builder.cc setting_tables.cc
  USES cnuas_base cnuas_fault cnuas_wire
  TESTS hosts/placement_test.cc ibnetdiscover_test.cc lab_file_test.cc)

set(lab_uses cnuas_plan cnuas_os cnuas_board cnuas_capture cnuas_function cnuas_host cnuas_link_switch cnuas_switch
  nlohmann_json::nlohmann_json)
cnuas_library(lab
  SOURCES
    accelerators.cc
    agent_relay.cc
    blade_environment.cc
    blade_network.cc
    blade_power.cc
    boards.cc
    capture.cc
    daemon.cc
    faults.cc
    guest.cc
    journal.cc
    lab.cc
    lab_directory.cc
    log.cc
    management.cc
    probes.cc
    program_meter.cc
    qemu.cc
    rack_power.cc
    subnet_claim.cc
    subnets.cc
  USES ${lab_uses})

# The rest of that library. These only build reports, where optimising nlohmann-json costs much compile time and
# gains little.
add_library(cnuas_lab_reports OBJECT
  activity_operations.cc
  bmc_operations.cc
  client.cc
  descriptions.cc
  diagnosis.cc
  fault_operations.cc
  gpu_operations.cc
  guest_operations.cc
  leftovers.cc
  link_operations.cc
  nic_operations.cc
  operations.cc
  peer_fabric.cc
  service.cc
  shelf_operations.cc
  subnet_operations.cc
  why_operations.cc)
target_link_libraries(cnuas_lab_reports PRIVATE ${lab_uses})
target_compile_options(cnuas_lab_reports PRIVATE -Og)
target_sources(cnuas_lab PRIVATE $<TARGET_OBJECTS:cnuas_lab_reports>)

add_subdirectory(hosts)
