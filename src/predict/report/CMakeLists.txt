cnuas_library(report
  SOURCES analysis.cc benchmark_table.cc charts.cc html_report.cc json_reports.cc manifest.cc simai_files.cc
          summary.cc sweep_plot.cc
  USES cnuas_estimate cnuas_scenario)
target_compile_options(cnuas_report PRIVATE ${QUICK_OG})
