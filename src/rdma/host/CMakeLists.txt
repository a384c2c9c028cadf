cnuas_library(host
  SOURCES
    blade_kernel.cc
    capabilities.cc
    connection.cc
    event_pipe.cc
    file_guard.cc
    pinned_pages.cc
    process_memory.cc
    qp_attributes.cc
    queue_memory.cc
    rdma_cm_abi.cc
    rdma_cm_channel.cc
    rdma_cm_device.cc
    ready_signal.cc
    sysfs.cc
    umad_device.cc
    uverbs_command.cc
    uverbs_device.cc
    uverbs_file.cc
    uverbs_memory.cc
    uverbs_qp.cc
    uverbs_queues.cc
    vigil.cc
  USES cnuas_cm cnuas_nic cnuas_os cnuas_subnet
  TESTS device_files_test.cc pinned_pages_test.cc)
