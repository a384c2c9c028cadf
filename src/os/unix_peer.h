// Who is at the other end of a UNIX socket. It needs only libc, so the shim can use it too.
#pragma once

#include <sys/socket.h>

namespace cnuas::os {

// As they were when it connected or began to listen. The process id is 0 if it is outside our PID namespace.
// With no peer, the process id is 0 and the user is one that nobody can be.
inline ucred peer_of(int socket) {
  ucred peer{.pid = 0, .uid = ~uid_t{0}, .gid = ~gid_t{0}};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace cnuas::os
