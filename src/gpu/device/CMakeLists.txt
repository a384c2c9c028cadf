cnuas_library(device
  SOURCES command_queue.cc context.cc matrix_unit.cc memory.cc
  USES cnuas_engine cnuas_link_endpoint ${CMAKE_DL_LIBS}
  TESTS device_test.cc)
