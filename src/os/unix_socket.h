// UNIX sockets. `type` is SOCK_STREAM or SOCK_SEQPACKET; a path may be longer than sockaddr_un allows.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "os/event_loop.h"
#include "os/fd.h"

namespace cnuas::os {

// Gives a blocking socket, or throws std::system_error. Only root may call another user's server.
Fd connect_unix(const std::filesystem::path& path, int type);

// Hands each connection from our own user (or root) to `on_connection`, non-blocking; others are closed.
// It replaces whatever is at `path`, and removes it when destroyed.
class UnixListener {
 public:
  UnixListener(EventLoop& loop, std::filesystem::path path, int type, std::function<void(Fd)> on_connection);
  ~UnixListener();

 private:
  void accept_one();

  std::filesystem::path path_;
  std::function<void(Fd)> on_connection_;
  Fd socket_;
  Watch watch_;
  Timer resume_;
};

// Like send(2) and recv(2), with descriptors alongside. Neither blocks or raises SIGPIPE.
ssize_t send_with_fds(int socket, Bytes message, std::span<const int> fds);
// A message that is too long for `buffer` fails with EMSGSIZE. `sender` needs SO_PASSCRED on the socket.
ssize_t receive_with_fds(int socket, MutableBytes buffer, std::vector<Fd>& fds, pid_t* sender = nullptr);

}  // namespace cnuas::os
