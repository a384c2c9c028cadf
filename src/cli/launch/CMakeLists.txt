cnuas_part(launch SOURCES launch_main.cc launch_recording.cc recorded_job.cc USES cnuas_import cnuas_lab_control)
target_compile_options(cnuas-launch PRIVATE ${QUICK_O0})
