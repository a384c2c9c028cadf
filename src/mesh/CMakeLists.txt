# How the tasks of a job on several hosts find and talk to one another. Split labs and `cnuas sim sweep` use it.

# `cnuas` and cnuasd link only this part, so they have no code that listens beyond loopback.
cnuas_library(task SOURCES task.cc USES cnuas_base)
target_compile_options(cnuas_task PRIVATE ${QUICK_O0})

cnuas_library(host_mesh
  SOURCES channel.cc meeting_place.cc mesh.cc tcp.cc work_sharing.cc
  USES cnuas_task cnuas_os cnuas_crypto Threads::Threads)
set_source_files_properties(meeting_place.cc tcp.cc work_sharing.cc PROPERTIES COMPILE_OPTIONS ${QUICK_OG})
set_source_files_properties(mesh.cc PROPERTIES COMPILE_DEFINITIONS CNUAS_VERSION="${PROJECT_VERSION}")
