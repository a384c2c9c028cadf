# A lab over several hosts. Only cnuas-hostd links this.
cnuas_library(lab_split
  SOURCES cables.cc escort_relay.cc host.cc requests.cc session_agent.cc sessions.cc side_lan.cc
  USES cnuas_lab_service cnuas_host_mesh
  TESTS cables_test.cc)
set_source_files_properties(host.cc requests.cc session_agent.cc sessions.cc PROPERTIES COMPILE_OPTIONS ${QUICK_OG})
