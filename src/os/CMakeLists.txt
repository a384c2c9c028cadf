cnuas_library(os
  SOURCES
    event_loop.cc
    fd.cc
    line_server.cc
    private_network.cc
    process.cc
    stream.cc
    unix_socket.cc
  USES cnuas_base
  TESTS line_server_test.cc)
