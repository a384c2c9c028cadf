cnuas_part(sim
  SOURCES sim_bench.cc sim_generators.cc sim_main.cc sim_request.cc sim_run.cc sim_step.cc sim_sweep.cc
  USES cnuas_host_mesh cnuas_plan cnuas_report cnuas_split_options cnuas_step)
target_compile_options(cnuas-sim PRIVATE ${QUICK_OG})
