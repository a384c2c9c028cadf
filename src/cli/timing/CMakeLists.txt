cnuas_part(timing SOURCES timing_main.cc USES cnuas_timing)
target_compile_options(cnuas-timing PRIVATE ${QUICK_OG})
