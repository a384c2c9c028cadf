// A switch's doors to other processes, all in one directory:
//   portN.sock        SOCK_SEQPACKET, one frame a message, one client at a time
//   management.sock   SOCK_STREAM, one JSON request a line (see management.h)
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "os/event_loop.h"
#include "rdma/switch/switch.h"

namespace cnuas::rdma {

// A client on a port that has a cable takes the cable's place, and the cable goes back when it leaves.
// So destroy this before the switch and before whatever is plugged into it.
// It holds a descriptor per port, so a large lab makes one only for the switches that are asked for.
class SwitchSockets {
 public:
  // Makes `directory` if need be. Throws std::system_error.
  SwitchSockets(os::EventLoop& loop, Switch& device, const std::filesystem::path& directory);
  ~SwitchSockets();

 private:
  class PortSocket;
  class ManagementSocket;

  std::vector<std::unique_ptr<PortSocket>> ports_;
  std::unique_ptr<ManagementSocket> management_;
};

}  // namespace cnuas::rdma
