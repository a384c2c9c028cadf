# The build of ./dev sanitize-threads. Only what runs on several threads is instrumented, so ccache supplies the
# rest from the ordinary build.
set(threaded
  cnuas_network cnuas_training cnuas-sim
  cnuas_engine cnuas_device cnuas_gpu_function cnuas_gpu_rack cnuas-gpud cnuas_access cuda_driver nvml cnuasrt
  cnuas_link_endpoint cnuas_mesh cnuas_collectives nccl shmem
  cnuas_http cnuas_api cnuas-serve cnuas-rackmond cnuas-facility)
foreach(target IN LISTS threaded)
  if(TARGET ${target})
    # GCC warns that fences go unseen. Ours order memory that is shared with other processes.
    target_compile_options(${target} PRIVATE -fsanitize=thread -Wno-tsan -Og)
    target_link_options(${target} PUBLIC -fsanitize=thread)
  endif()
endforeach()

# The lab's daemon has these files' libraries too, so the programs get instrumented copies of their own.
target_sources(cnuas-sim PRIVATE src/mesh/work_sharing.cc)
foreach(program IN ITEMS cnuas-rackmond cnuas-facility)
  if(TARGET ${program})
    target_sources(${program} PRIVATE src/manage/shelf/readings.cc)
  endif()
endforeach()

add_custom_target(threaded_parts)
add_dependencies(threaded_parts
  cnuas cnuas-facility cnuas-serve cnuas-sim cnuas-timing gpu management device_test training_test)
