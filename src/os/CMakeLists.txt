cnuas_library(os
  SOURCES
    child.cc
    child_process.cc
    event_loop.cc
    fd.cc
    line_server.cc
    loopback.cc
    private_network.cc
    process.cc
    program.cc
    serial_line.cc
    socket_diag.cc
    socket_owner.cc
    socket_table.cc
    stream.cc
    unix_socket.cc
  USES cnuas_base
  TESTS child_process_test.cc line_server_test.cc socket_owner_test.cc)

cnuas_library(worker SOURCES worker.cc USES cnuas_os Threads::Threads TESTS worker_test.cc)
