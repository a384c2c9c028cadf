// The operations on RDMA switches. Those that a switch serves itself are in rdma/switch/commands.h.
#pragma once

#include "base/record.h"

namespace cnuas::lab {

struct SwitchSummary {
  std::string switch_;
  std::size_t ports = 0;
  std::size_t links_up = 0;
  std::uint64_t rx_frames = 0;
  std::uint64_t drops = 0;
};

struct SwitchList {
  std::vector<SwitchSummary> switches;
};

struct SocketDirectory {
  std::string directory;
};

std::string render_switches(const SwitchList& result);
std::string render_directory(const SocketDirectory& result);

}  // namespace cnuas::lab
