cnuas_library(os
  SOURCES
    child.cc
    event_loop.cc
    fd.cc
    line_server.cc
    loopback.cc
    private_network.cc
    process.cc
    program.cc
    serial_line.cc
    stream.cc
    unix_socket.cc
  USES cnuas_base
  TESTS line_server_test.cc)
