#include "lab/blades/blades.h"

#include <fstream>

#include "base/error.h"
#include "lab/blades/guest.h"

namespace cnuas::lab {

Blades::Blades(os::EventLoop& loop, const LabDirectory& directory, Fabric& fabric, PeerFabric& peer_fabric,
               Accelerators& accelerators)
    : fabric_(fabric),
      peer_fabric_(peer_fabric),
      accelerators_(accelerators),
      meter_(loop, directory),
      surroundings_{loop, directory, fabric.subnets(), meter_, rdma::cm::address_book_of(fabric.adapters())},
      entries_(first_entries().add([this](const BladePlan& blade) { on_first_entry(blade); })) {
  const LabPlan& plan = fabric.plan();
  std::vector<HostBlade*> hosted_here;
  for (const BladePlan& planned : plan.blades) {
    if (planned.settings.mode == BladeMode::kHost) {
      auto blade = std::make_unique<HostBlade>(surroundings_, planned, fabric.adapters_of(planned));
      if (plan.placement.is_here(planned)) hosted_here.push_back(blade.get());
      owned_.push_back(std::move(blade));
    } else {
      owned_.push_back(make_guest(planned));
    }
    in_order_.emplace_back(*owned_.back());
  }
  if (plan.network == Network::kNamespace && !hosted_here.empty()) make_networks(hosted_here);
  write_hosts_file();
}

std::unique_ptr<Blade> Blades::make_guest(const BladePlan& plan) {
  const LabDirectory& directory = surroundings_.directory;
  auto guest = std::make_unique<Guest>(surroundings_.loop, plan, fabric_.adapters_of(plan),
                                       directory.blade(plan.name), directory.hosts_file());
  for (rdma::Nic* nic : guest->adapters())
    guest->add_adapter(*nic, fabric_.subnets().nodes_of({nic}).front());
  accelerators_.add_to(*guest, plan);
  gpu::link::Switch* peers = peer_fabric_.cable(plan);
  if (peers != nullptr && plan.settings.accelerators.path == PeerPath::kFast)
    guest->add_shared_memory(peers->fast_path().file(), gpu::link::kSharedBytes);
  return guest;
}

// All are made at the start, because a blade answers a ping whether or not anybody has entered it.
void Blades::make_networks(const std::vector<HostBlade*>& blades) {
  std::vector<std::vector<os::TapSpec>> devices;
  for (const HostBlade* blade : blades) {
    std::vector<os::TapSpec>& taps = devices.emplace_back();
    for (const rdma::Nic* adapter : blade->adapters())
      taps.push_back(tap_for(adapter->config(), taps.size()));
  }
  os::PrivateNetworks made;
  try {
    made = os::make_private_networks(devices);
  } catch (const Failure& cause) {
    throw Failure("blades cannot have their own networks: {}. {}", cause.what(),
                  fabric_.plan().placement.is_split() ? "A split lab needs them"
                                                      : "`--network loopback` works everywhere");
  }
  user_namespace_ = std::move(made.user_namespace);
  for (std::size_t index = 0; index < blades.size(); ++index) {
    blades[index]->give_network(std::make_unique<BladeNetwork>(surroundings_.loop, user_namespace_.get(),
                                                               std::move(made.networks[index]),
                                                               blades[index]->adapters()));
  }
}

void Blades::write_hosts_file() const {
  const std::filesystem::path path = surroundings_.directory.hosts_file();
  std::ofstream file(path);
  for (const Blade& blade : in_order_)
    file << rdma::Gid::from_ipv4(blade.adapters().front()->config().ipv4).text() << ' ' << blade.name()
         << '\n';
  if (!file.flush()) os::throw_errno("write " + path.native());
}

void Blades::on_first_entry(const BladePlan& blade) {
  peer_fabric_.cable(blade);
  accelerators_.listen(blade, surroundings_.directory.blade(blade.name));
  any_entered_ = true;
}

void Blades::sample_load() {
  if (any_entered_) meter_.sample();
}

}  // namespace cnuas::lab
