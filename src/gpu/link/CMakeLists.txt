cnuas_library(link_arithmetic SOURCES arithmetic.cc)
target_compile_options(cnuas_link_arithmetic PRIVATE -O3 -fwrapv -fno-trapping-math)

# Clients link this, and not the switch.
cnuas_library(link_reports SOURCES reports.cc USES cnuas_record)
target_compile_options(cnuas_link_reports PRIVATE ${QUICK_O0})

# The lab runs this, so it needs nothing else from the wing.
cnuas_library(link_switch
  SOURCES fast_path.cc management.cc switch.cc switch_offload.cc switch_sockets.cc
  USES cnuas_link_arithmetic cnuas_link_reports cnuas_os)

cnuas_library(link_endpoint SOURCES endpoint.cc lane.cc relay.cc USES cnuas_os Threads::Threads)
set_source_files_properties(relay.cc PROPERTIES COMPILE_OPTIONS ${QUICK_O0})
