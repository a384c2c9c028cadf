cnuas_library(host
  SOURCES
    blade_kernel.cc
    connection.cc
    event_pipe.cc
    process_memory.cc
    qp_attributes.cc
    queue_memory.cc
    sysfs.cc
    uverbs_command.cc
    uverbs_device.cc
    uverbs_file.cc
    uverbs_memory.cc
    uverbs_qp.cc
    uverbs_queues.cc
  USES cnuas_nic cnuas_os)
