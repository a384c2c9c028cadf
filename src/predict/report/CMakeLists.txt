cnuas_library(report
  SOURCES analysis.cc charts.cc html_report.cc json_reports.cc manifest.cc simai_files.cc summary.cc
  USES cnuas_scenario)
target_compile_options(cnuas_report PRIVATE -Og)
