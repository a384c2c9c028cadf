# Labs over several hosts. Only placement.cc, which is part of the plan, and task.cc go into `cnuas` and cnuasd.
find_package(OpenSSL REQUIRED)

cnuas_library(task SOURCES task.cc USES cnuas_base)
target_compile_options(cnuas_task PRIVATE -O0)

# How tasks find and talk to one another. It knows nothing of labs, and `cnuas sim sweep` uses it too.
cnuas_library(host_mesh
  SOURCES channel.cc meeting_place.cc mesh.cc tcp.cc work_sharing.cc
  USES cnuas_task cnuas_os OpenSSL::SSL Threads::Threads)

cnuas_library(hosts
  SOURCES cables.cc escort_relay.cc host.cc merge.cc requests.cc session_agent.cc sessions.cc side_lan.cc
  USES cnuas_lab cnuas_host_mesh
  TESTS cables_test.cc merge_test.cc)
set_source_files_properties(host.cc meeting_place.cc merge.cc requests.cc session_agent.cc sessions.cc tcp.cc
  work_sharing.cc PROPERTIES COMPILE_OPTIONS -Og)
set_source_files_properties(mesh.cc PROPERTIES COMPILE_DEFINITIONS CNUAS_VERSION="${PROJECT_VERSION}")
