// TCP and UDP ports on 127.0.0.1.
#pragma once

#include <sys/socket.h>

#include <cstdint>

#include "os/fd.h"

namespace cnuas::os {

struct LoopbackPort {
  Fd socket;  // bound and non-blocking
  std::uint16_t number = 0;
};

// Any free port, or one that has been reserved. `type` is SOCK_STREAM or SOCK_DGRAM.
LoopbackPort bind_loopback(int type, std::uint16_t reserved = 0);

// A free port, kept for us or a child process to bind with SO_REUSEADDR. The socket takes none of the
// traffic.
LoopbackPort reserve_loopback(int type);

}  // namespace cnuas::os
