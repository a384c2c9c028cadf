cnuas_library(step
  SOURCES block_times.cc blocks.cc hugging_face.cc kernels.cc layouts.cc memory.cc models.cc parameters.cc
          pipeline.cc placement.cc site.cc step.cc step_report.cc step_run.cc trace_shape.cc
  USES cnuas_estimate cnuas_scenario cnuas_system
  TESTS step_test.cc)
target_link_libraries(cnuas_step PRIVATE nlohmann_json::nlohmann_json)
# Fused multiply-add would make the results depend on the processor.
target_compile_options(cnuas_step PRIVATE -ffp-contract=off ${QUICK_OG})
