pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET GLOBAL libpcap)

cnuas_library(capture
  SOURCES capture_reader.cc dissect.cc pcap_format.cc
  USES cnuas_wire PkgConfig::PCAP
  TESTS capture_test.cc
  CASES_THAT_MAY_SKIP Capture.FramesFromRealAdaptersEmitToTheSameBytes)
