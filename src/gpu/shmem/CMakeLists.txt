cnuas_job_library(shmem api.cc element.cc symmetric_memory.cc team_api.cc)
target_link_libraries(shmem PRIVATE cnuas_device)
set_source_files_properties(api.cc symmetric_memory.cc team_api.cc PROPERTIES COMPILE_OPTIONS ${QUICK_O0})
