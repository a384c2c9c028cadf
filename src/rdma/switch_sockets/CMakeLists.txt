# Connects a switch to UNIX sockets. It is apart so that the model itself needs no operating system.
cnuas_library(switch_sockets SOURCES switch_sockets.cc USES cnuas_switch cnuas_os)
