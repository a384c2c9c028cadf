// The lab's side of its accelerators. They live in a process for each rack, cnuas-gpud, which starts when
// one of them is first wanted; the lab only hands it connections, and reads the boards that it keeps.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "gpu/rack/protocol.h"
#include "lab/control/lab_directory.h"
#include "lab/plan/plan.h"
#include "os/unix_socket.h"
#include "pci/transport.h"

namespace cnuas::lab {

class Guest;

class Accelerators {
 public:
  Accelerators(os::EventLoop& loop, const LabPlan& plan, const LabDirectory& directory);
  ~Accelerators();

  // Lets a host-mode blade's programs find its accelerators.
  void listen(const BladePlan& blade, const std::filesystem::path& directory);
  // Gives a guest its accelerators as PCI functions, unless cnuas-gpud has not been built.
  void add_to(Guest& guest, const BladePlan& blade);
  // Null if none of the blade's accelerators is in use or has been.
  const gpu::rack::Board* board(const BladePlan& blade) const;

 private:
  struct Rack;

  pci::Attachment attach(Guest& guest, const BladePlan& blade, std::uint32_t index, const pci::Link& link);
  void hand_over(const BladePlan& blade, gpu::rack::Handover handover, std::vector<int> fds);

  os::EventLoop& loop_;
  const LabPlan& plan_;
  const LabDirectory& directory_;
  std::map<std::string, std::unique_ptr<Rack>> racks_;  // blades that stand in none share ""
  std::vector<std::unique_ptr<os::UnixListener>> listeners_;
};

}  // namespace cnuas::lab
