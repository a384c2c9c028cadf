# The shipped profile is compiled in, so that the program needs no file beside it.
file(READ reference.toml reference_profile)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reference.toml)
file(CONFIGURE OUTPUT reference_profile.inc CONTENT "R\"toml(@reference_profile@)toml\"\n" @ONLY)

cnuas_library(timing
  SOURCES calibration.cc calibration_reports.cc icount.cc observations.cc perftest.cc pipeline_file.cc
          profile.cc recording.cc scheduler.cc trace_reports.cc
  USES cnuas_formats
  TESTS timing_test.cc)
target_include_directories(cnuas_timing PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# Fused multiply-add would make service times, and so traces, depend on the processor.
target_compile_options(cnuas_timing PRIVATE -ffp-contract=off ${QUICK_OG})
set_source_files_properties(scheduler.cc PROPERTIES COMPILE_OPTIONS -O2)
