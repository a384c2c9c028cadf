#pragma once

#include <memory>

#include "os/fd.h"

namespace cnuas::gpu::link {

// A new connection to an accelerator's port, or none if it has no port.
struct Cable {
  std::shared_ptr<void> relay;  // in a guest, what moves frames between the socket and the device
  os::Fd socket;                // SOCK_SEQPACKET, a frame to a message
  os::Fd shared_memory;         // in a guest, the fast path's; elsewhere the switch sends it
};

}  // namespace cnuas::gpu::link
