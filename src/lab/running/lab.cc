#include "lab/running/lab.h"

#include <fstream>

#include "base/error.h"
#include "lab/control/log.h"
#include "lab/fabric/faults.h"
#include "lab/power/management.h"
#include "lab/why/journal.h"
#include "rdma/host/rdma_cm_device.h"
#include "rdma/host/umad_device.h"

namespace cnuas::lab {
namespace {

// Each port's socket costs a descriptor and a file, so larger labs open only those that are asked for.
constexpr std::size_t kMostPortsOpenedAtStart = 256;

}  // namespace

Lab::Lab(os::EventLoop& loop, LabPlan plan, LabDirectory directory)
    : loop_(loop),
      plan_(std::move(plan)),
      directory_(std::move(directory)),
      subnet_(plan_.network == Network::kLoopback ? claim_loopback_subnet() : SubnetClaim{kWireSubnet}),
      spanning_tree_(loop.scheduler()),
      switch_sockets_(plan_.switches.size()) {
  build_switches();
  build_blades();
  faults_ = std::make_unique<Faults>(*this);
  journal_ = std::make_unique<Journal>(*this);
  subnets_.emplace(loop.scheduler(), plan_, switches_, adapters_);
  build_guests();
  build_connection_managers();
  if (plan_.network == Network::kNamespace) build_networks();
  write_hosts_file();
  if (plan_.manage.enabled) management_ = std::make_unique<Management>(*this);

  std::size_t ports = 0;
  for (const rdma::Switch& device : switches_) ports += device.port_count();
  if (ports <= kMostPortsOpenedAtStart) {
    for (std::size_t device = 0; device < switches_.size(); ++device) {
      if (plan_.placement.is_here(device)) open_switch_sockets(switches_[device].name());
    }
  }
}

Lab::~Lab() = default;

Management& Lab::management() {
  if (!management_) throw Failure("this lab has no power shelves or BMCs; start it with `cnuas up --manage`");
  return *management_;
}

void Lab::build_switches() {
  for (const rdma::SwitchConfig& config : plan_.switches) switches_.emplace_back(loop_.scheduler(), config);
  for (const LinkPlan& link : plan_.links) {
    rdma::Switch& from = switches_[link.from.device];
    rdma::Switch& to = switches_[link.to.device];
    from.set_label(link.from.port, fmt::format("{} port {}", to.name(), link.to.port));
    to.set_label(link.to.port, fmt::format("{} port {}", from.name(), link.from.port));
    from.port(link.from.port).plug_into(to.port(link.to.port));
    spanning_tree_.add_link(from, link.from.port, to, link.to.port);
  }
}

void Lab::build_blades() {
  for (const BladePlan& planned : plan_.blades) {
    Blade& blade = blades_.emplace_back(Blade{.plan = &planned});
    for (const AdapterPlan& adapter : planned.adapters) {
      const std::string label = fmt::format("{} {}", planned.name, name_of_adapter(blade.adapters.size()));
      rdma::Nic& nic =
          adapters_.emplace_back(loop_.scheduler(), rdma::NicConfig{.link_layer = planned.settings.link_layer,
                                                                    .mac = mac_of_adapter(adapter.position),
                                                                    .ipv4 = subnet_.base | adapter.position,
                                                                    .mtu = planned.settings.mtu,
                                                                    .limits = planned.settings.limits,
                                                                    .description = label});
      blade.adapters.push_back(&nic);
      rdma::Switch& top = switches_[adapter.cabled_to.device];
      top.set_label(adapter.cabled_to.port, label);
      if (!plan_.placement.is_here(planned)) continue;
      top.attach_adapter(adapter.cabled_to.port, nic.port().cable(), planned.settings.link_layer);
    }
  }
}

void Lab::build_guests() {
  for (Blade& blade : blades_) {
    if (blade.plan->settings.mode == BladeMode::kHost) continue;
    blade.guest = std::make_unique<Guest>(loop_, *blade.plan, directory_.blade(blade.plan->name),
                                          directory_.hosts_file());
    for (rdma::Nic* nic : blade.adapters) blade.guest->add_adapter(*nic, subnets_->nodes_of({nic}).front());
    accelerators_.add_to(*blade.guest, *blade.plan);
    gpu::link::Switch* peers = peer_fabric_.cable(*blade.plan);
    if (peers != nullptr && blade.plan->settings.accelerators.path == PeerPath::kFast)
      blade.guest->add_shared_memory(peers->fast_path().file(), gpu::link::kSharedBytes);
  }
}

// A blade that nobody has entered has one too, to reject whoever calls it.
void Lab::build_connection_managers() {
  const rdma::cm::AddressBook book = rdma::cm::address_book_of(adapters_);
  for (Blade& blade : blades_) {
    if (blade.guest) continue;
    blade.connection_manager = std::make_unique<rdma::cm::Manager>(loop_.scheduler(), blade.adapters, book);
  }
}

// All are made at the start, because a blade answers a ping whether or not anybody has entered it.
void Lab::build_networks() {
  std::vector<std::vector<os::TapSpec>> devices;
  std::vector<Blade*> hosted;
  for (Blade& blade : blades_) {
    if (blade.guest || !plan_.placement.is_here(*blade.plan)) continue;
    hosted.push_back(&blade);
    std::vector<os::TapSpec>& taps = devices.emplace_back();
    for (const rdma::Nic* adapter : blade.adapters) taps.push_back(tap_for(adapter->config(), taps.size()));
  }
  if (hosted.empty()) return;
  os::PrivateNetworks made;
  try {
    made = os::make_private_networks(devices);
  } catch (const Failure& cause) {
    throw Failure(
        "blades cannot have their own networks: {}. {}", cause.what(),
        plan_.placement.is_split() ? "A split lab needs them" : "`--network loopback` works everywhere");
  }
  user_namespace_ = std::move(made.user_namespace);
  for (std::size_t index = 0; index < hosted.size(); ++index) {
    hosted[index]->network = std::make_unique<BladeNetwork>(
        loop_, user_namespace_.get(), std::move(made.networks[index]), hosted[index]->adapters);
  }
}

void Lab::write_hosts_file() {
  std::ofstream file(directory_.hosts_file());
  for (const Blade& blade : blades_) {
    file << rdma::Gid::from_ipv4(blade.adapters.front()->config().ipv4).text() << ' ' << blade.plan->name
         << '\n';
  }
  if (!file.flush()) os::throw_errno("write " + directory_.hosts_file().native());
}

void Lab::enter(Blade& blade) {
  if (blade.kernel) return;
  const std::string& name = blade.plan->name;
  auto kernel = std::make_unique<rdma::host::BladeKernel>(
      loop_, rdma::host::BladeSpec{.name = name,
                                   .root = directory_.blade(name),
                                   .hosts_file = directory_.hosts_file(),
                                   .adapters = blade.adapters});
  rdma::host::add_umad_devices(loop_, *kernel, subnets_->nodes_of(blade.adapters));
  rdma::host::add_rdma_cm_device(*kernel, *blade.connection_manager);
  if (blade.network) blade.network->open_door(directory_.blade(name), directory_.hosts_file());
  peer_fabric_.cable(*blade.plan);
  accelerators_.listen(*blade.plan, directory_.blade(name));
  journal_->listen_on(blade);
  blade.kernel = std::move(kernel);
  log_line(fmt::format("blade {} is in use", name));
}

std::filesystem::path Lab::open_switch_sockets(std::string_view name) {
  const std::size_t index = index_of_switch(plan_, name);
  std::filesystem::path directory = directory_.switch_sockets(switches_[index].name());
  if (!switch_sockets_[index]) {
    switch_sockets_[index] = std::make_unique<rdma::SwitchSockets>(loop_, switches_[index], directory);
  }
  return directory;
}

}  // namespace cnuas::lab
