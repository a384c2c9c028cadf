cnuas_library(base
  SOURCES error.cc text_file.cc
  USES fmt::fmt
  TESTS base_test.cc)
