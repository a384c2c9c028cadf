cnuas_library(facility
  SOURCES campus_file.cc geometry.cc load.cc load_reports.cc models.cc scene.cc site_plan.cc telemetry.cc
          training_power.cc usd.cc web_scene.cc
  USES cnuas_formats cnuas_record)
target_link_libraries(cnuas_facility PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(cnuas_facility PRIVATE ${QUICK_OG})
