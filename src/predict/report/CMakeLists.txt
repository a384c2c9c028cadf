cnuas_library(report
  SOURCES analysis.cc charts.cc html_report.cc json_reports.cc manifest.cc simai_files.cc summary.cc
  USES cnuas_scenario)
target_link_libraries(cnuas_report PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(cnuas_report PRIVATE -Og)
