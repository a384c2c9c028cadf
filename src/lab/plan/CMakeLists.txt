# Lab files and plans. Nothing here runs a device.
cnuas_library(plan
  SOURCES fat_tree.cc ibnetdiscover.cc lab_file.cc manage_plan.cc placement.cc plan.cc plan_builder.cc setting_tables.cc
  USES cnuas_base cnuas_fault cnuas_wire
  TESTS ibnetdiscover_test.cc lab_file_test.cc placement_test.cc)
