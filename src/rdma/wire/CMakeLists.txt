pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)

cnuas_library(wire
  SOURCES address.cc congestion.cc crc.cc neighbour.cc opcode.cc packet.cc
  USES cnuas_fabric PkgConfig::ISAL
  TESTS wire_test.cc)
