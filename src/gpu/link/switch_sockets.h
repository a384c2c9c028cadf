// A switch's run directory: a SOCK_SEQPACKET socket for each port, and a stream for management.
#pragma once

#include <filesystem>

#include "gpu/link/switch.h"
#include "os/line_server.h"

namespace cnuas::gpu::link {

// Never blocks, and works in bounded slices. The switch must outlive it.
class SwitchSockets {
 public:
  SwitchSockets(os::EventLoop& loop, Switch& device, const std::filesystem::path& directory);
  ~SwitchSockets();

 private:
  class Connection;

  std::shared_ptr<std::uint8_t[]> spare_buffer();

  os::EventLoop& loop_;
  Switch& device_;
  std::vector<std::shared_ptr<std::uint8_t[]>> buffers_;
  std::map<const Connection*, std::unique_ptr<Connection>> connections_;
  std::deque<os::UnixListener> ports_;
  std::optional<os::LineServer> management_;
};

// Differs from switch to switch, so that ranks can tell whether they share one.
std::uint64_t new_fabric_id();

}  // namespace cnuas::gpu::link
