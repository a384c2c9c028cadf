// The lab's CnuasLink switches, one in each rack that has accelerators.
#pragma once

#include "gpu/link/switch_sockets.h"
#include "lab/control/lab_directory.h"
#include "lab/plan/plan.h"

namespace cnuas::lab {

class PeerFabric {
 public:
  PeerFabric(os::EventLoop& loop, const LabPlan& plan, const LabDirectory& directory);

  // In the plan's order. A switch has its rack's name.
  std::deque<gpu::link::Switch>& switches() { return switches_; }
  // Throws InputError for an unknown name.
  std::size_t index_of(std::string_view rack) const;

  // Opens a switch's sockets, unless they are already, and gives their directory.
  std::filesystem::path open_sockets(std::size_t index);
  // Puts a link to each of its accelerators' ports in the blade's directory. Gives their switch, if any.
  gpu::link::Switch* cable(const BladePlan& blade);

 private:
  os::EventLoop& loop_;
  const LabDirectory& directory_;
  std::deque<gpu::link::Switch> switches_;
  std::vector<std::unique_ptr<gpu::link::SwitchSockets>> sockets_;
};

}  // namespace cnuas::lab
