cnuas_library(function
  SOURCES descriptions.cc driver_memory.cc ethernet.cc guest_queues.cc verbs.cc vnic.cc
  USES cnuas_nic cnuas_pci
  TESTS vnic_test.cc)
target_include_directories(cnuas_function PUBLIC ${PROJECT_SOURCE_DIR}/abi)
