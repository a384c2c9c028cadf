#include "lab/fabric/peer_fabric.h"

#include "base/error.h"
#include "gpu/link/management.h"

namespace cnuas::lab {
namespace {

// Each port's socket costs a descriptor and a file, so larger labs open only those that are wanted.
constexpr std::size_t kMostSwitchesOpenedAtStart = 8;

}  // namespace

PeerFabric::PeerFabric(os::EventLoop& loop, const LabPlan& plan, const LabDirectory& directory)
    : loop_(loop), directory_(directory), sockets_(plan.peer_switches.size()) {
  for (const PeerSwitchPlan& planned : plan.peer_switches)
    switches_.emplace_back(gpu::link::SwitchConfig{planned.rack, planned.ports, gpu::link::new_fabric_id()});
  for (const BladePlan& blade : plan.blades) {
    for (const SwitchPort& end : blade.peer_ports)
      switches_[end.device].ports()[end.port].fast = blade.settings.accelerators.path == PeerPath::kFast;
  }
  if (switches_.size() > kMostSwitchesOpenedAtStart) return;
  for (std::size_t index = 0; index < switches_.size(); ++index) open_sockets(index);
}

std::size_t PeerFabric::index_of(std::string_view rack) const {
  if (switches_.empty()) throw InputError("this lab has no CnuasLink switch: no rack has an accelerator");
  std::vector<std::string_view> names;
  names.reserve(switches_.size());
  for (const gpu::link::Switch& device : switches_) names.emplace_back(device.config().name);
  return index_of_name("rack", rack, names);
}

std::filesystem::path PeerFabric::open_sockets(std::size_t index) {
  std::filesystem::path directory = directory_.peer_switch_sockets(switches_[index].config().name);
  if (!sockets_[index])
    sockets_[index] = std::make_unique<gpu::link::SwitchSockets>(loop_, switches_[index], directory);
  return directory;
}

gpu::link::Switch* PeerFabric::cable(const BladePlan& blade) {
  if (blade.peer_ports.empty()) return nullptr;
  const std::filesystem::path home = directory_.blade(blade.name);
  std::filesystem::create_directories(home);
  for (std::size_t index = 0; index < blade.peer_ports.size(); ++index) {
    const SwitchPort& end = blade.peer_ports[index];
    const std::filesystem::path name = home / gpu::rack::link_socket(index);
    if (!is_symlink(name)) create_symlink(open_sockets(end.device) / gpu::link::port_socket(end.port), name);
  }
  return &switches_[blade.peer_ports.front().device];
}

}  // namespace cnuas::lab
