#include "rdma/host/ready_signal.h"

#include <sys/socket.h>

#include <array>

namespace cnuas::rdma::host {

ReadySignal::ReadySignal() {
  std::array<int, 2> ends{};
  os::checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a pair of sockets");
  ours_ = os::Fd(ends[0]);
  theirs_ = os::Fd(ends[1]);
}

// Only the program's own meddling can make either call fail, and then only the program loses.
void ReadySignal::set(bool ready) {
  if (ready == std::exchange(ready_, ready)) return;
  char token = 0;
  if (ready) {
    send(ours_.get(), &token, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  } else {
    recv(theirs_.get(), &token, 1, MSG_DONTWAIT);
  }
}

}  // namespace cnuas::rdma::host
