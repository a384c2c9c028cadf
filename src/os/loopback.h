// TCP and UDP ports on 127.0.0.1.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>

#include "os/fd.h"

namespace cnuas::os {

sockaddr_in loopback_address(std::uint16_t port);

struct LoopbackPort {
  Fd socket;  // bound and non-blocking
  std::uint16_t number = 0;
};

// Any free port, which nobody else can then bind. `type` is SOCK_STREAM or SOCK_DGRAM.
LoopbackPort bind_loopback(int type);

// A free TCP port, kept for a child process to listen on with SO_REUSEPORT, which Linux allows only to the
// same user. The socket takes none of the traffic.
LoopbackPort reserve_loopback();

}  // namespace cnuas::os
