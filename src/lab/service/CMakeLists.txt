# The daemon, and the handlers of its operations.
cnuas_library(lab_service
  SOURCES
    activity_handlers.cc
    blade_handlers.cc
    bmc_handlers.cc
    daemon.cc
    fault_handlers.cc
    gpu_handlers.cc
    handler.cc
    lab_handlers.cc
    link_handlers.cc
    nic_handlers.cc
    readings.cc
    service.cc
    shelf_handlers.cc
    subnet_handlers.cc
    switch_handlers.cc
    why_handlers.cc
  USES cnuas_lab_running cnuas_worker)
# Handlers mostly wait on memory, so more optimisation would cost compile time and gain little.
target_compile_options(cnuas_lab_service PRIVATE $<$<BOOL:${CNUAS_QUICK_BUILD}>:-O1>)
