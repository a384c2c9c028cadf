// The sockets through which outside programs plug into a lab's switches and manage them.
#pragma once

#include <memory>

#include "lab/control/lab_directory.h"
#include "lab/fabric/fabric.h"
#include "rdma/switch_sockets/switch_sockets.h"

namespace cnuas::lab {

class SwitchAccess {
 public:
  SwitchAccess(os::EventLoop& loop, const LabDirectory& directory, Fabric& fabric);

  // Opens a switch's sockets, unless they are already, and gives their directory. Throws InputError for an
  // unknown name.
  std::filesystem::path open(std::string_view name);

 private:
  os::EventLoop& loop_;
  const LabDirectory& directory_;
  Fabric& fabric_;
  std::vector<std::unique_ptr<rdma::SwitchSockets>> sockets_;
};

}  // namespace cnuas::lab
