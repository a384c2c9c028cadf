// The switch's part in the fast path: it owns the memory, lends out inboxes and reads their counters.
#pragma once

#include <map>

#include "gpu/link/inbox.h"
#include "os/fd.h"

namespace cnuas::gpu::link {

class FastPath {
 public:
  struct Traffic {
    std::uint64_t sent_bytes = 0, received_bytes = 0;
  };

  FastPath() = default;
  FastPath(const FastPath&) = delete;
  FastPath& operator=(const FastPath&) = delete;
  ~FastPath();

  // Makes the memory when it is first wanted.
  int file();
  // Welcome::kNoInbox if none is free.
  std::uint16_t lend(std::size_t port);
  void take_back(std::uint16_t inbox);
  Traffic traffic(std::size_t port) const;

 private:
  void wipe(std::uint16_t inbox);

  os::Fd file_;
  Inbox* inboxes_ = nullptr;
  std::uint16_t last_lent_ = 0;
  std::map<std::uint16_t, std::size_t> port_of_inbox_;
  std::array<Traffic, kMaxGpuPorts> past_traffic_{};
};

}  // namespace cnuas::gpu::link
