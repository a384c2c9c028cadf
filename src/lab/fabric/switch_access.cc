#include "lab/fabric/switch_access.h"

namespace cnuas::lab {
namespace {

// Each port's socket costs a descriptor and a file, so larger labs open only those that are asked for.
constexpr std::size_t kMostPortsOpenedAtStart = 256;

}  // namespace

SwitchAccess::SwitchAccess(os::EventLoop& loop, const LabDirectory& directory, Fabric& fabric)
    : loop_(loop), directory_(directory), fabric_(fabric), sockets_(fabric.switches().size()) {
  std::size_t ports = 0;
  for (const rdma::Switch& device : fabric.switches()) ports += device.port_count();
  if (ports > kMostPortsOpenedAtStart) return;
  for (std::size_t device = 0; device < sockets_.size(); ++device) {
    if (fabric.plan().placement.is_here(device)) open(fabric.switches()[device].name());
  }
}

std::filesystem::path SwitchAccess::open(std::string_view name) {
  const std::size_t index = index_of_switch(fabric_.plan(), name);
  rdma::Switch& device = fabric_.switches()[index];
  std::filesystem::path directory = directory_.switch_sockets(device.name());
  if (!sockets_[index]) sockets_[index] = std::make_unique<rdma::SwitchSockets>(loop_, device, directory);
  return directory;
}

}  // namespace cnuas::lab
