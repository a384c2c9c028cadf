cnuas_library(os
  SOURCES
    event_loop.cc
    fd.cc
    unix_socket.cc
  USES cnuas_base)
