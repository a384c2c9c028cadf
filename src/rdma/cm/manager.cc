#include "rdma/cm/manager.h"

#include "base/error.h"
#include "rdma/cm/identifier.h"

namespace cnuas::rdma::cm {
namespace {

// Linux's default ip_local_port_range.
constexpr std::uint16_t kFirstFreePort = 32768;
constexpr std::uint16_t kLastFreePort = 60999;

// Programs such as qperf tell their peer a port and only then listen on it. On a machine of their own they
// win that race; here they may be waiting for a core, so the request waits for them.
constexpr Duration kWaitForListener = std::chrono::seconds(1);
// perftest runs the same race with a port that it has listened on, closed, and is about to bind again.
constexpr Duration kListenerMayReturn = std::chrono::seconds(5);

std::string_view port_space_of(std::uint64_t service_id) {
  switch (service_id & ~std::uint64_t{0xFFFF}) {
    case service_prefix_of(PortSpace::kTcp): return "tcp";
    case service_prefix_of(PortSpace::kUdp): return "udp";
    case service_prefix_of(PortSpace::kIpoib): return "ipoib";
    default: return "ib";
  }
}

}  // namespace

AddressBook address_book_of(const std::deque<Nic>& adapters) {
  auto ports = std::make_shared<std::map<std::uint32_t, const NicPort*>>();
  for (const Nic& adapter : adapters) {
    if (adapter.config().link_layer == LinkLayer::kInfiniBand)
      ports->emplace(adapter.config().ipv4, &adapter.port());
  }
  return [ports](std::uint32_t ipv4) -> std::optional<Gid> {
    const auto found = ports->find(ipv4);
    if (found == ports->end()) return std::nullopt;
    return found->second->gids().front();
  };
}

Interface::Interface(Scheduler& scheduler, Nic& adapter, std::function<void(Interface&, Request)> on_request)
    : nic(adapter),
      agent(scheduler, adapter.port(),
            [this, offer = std::move(on_request)](Request request) { offer(*this, std::move(request)); }),
      administrator(scheduler, adapter.port()) {}

Gid Interface::address_in(Family family) const {
  return family == Family::kIpv4 ? Gid::from_ipv4(nic.config().ipv4) : port().gids()[0];
}

bool Interface::has_address(const Endpoint& endpoint) const {
  if (endpoint.family == Family::kInfiniBand) return is_infiniband() && find_gid(port(), endpoint.host);
  return endpoint.host == address_in(Family::kIpv4) || endpoint.host == address_in(Family::kIpv6);
}

Manager::Manager(Scheduler& scheduler, const std::vector<Nic*>& adapters, AddressBook address_book)
    : scheduler_(scheduler),
      address_book_(std::move(address_book)),
      recheck_(scheduler, [this] { offer_early_requests(); }) {
  CNUAS_CHECK(!adapters.empty());
  for (Nic* adapter : adapters) {
    interfaces_.push_back(std::make_unique<Interface>(
        scheduler, *adapter,
        [this](Interface& interface, Request request) { receive(interface, std::move(request)); }));
  }
}

std::size_t Manager::conversation_count() const {
  std::size_t count = 0;
  for (const auto& interface : interfaces_) count += interface->agent.conversation_count();
  return count;
}

std::vector<ListenerReport> Manager::listeners_on(const Nic& adapter) const {
  std::vector<ListenerReport> reports;
  for (const auto& interface : interfaces_) {
    if (&interface->nic != &adapter) continue;
    for (const auto& [service_id, holder] : holders_) {
      if (!holder->listens_on(*interface)) continue;
      const Endpoint& local = holder->local();
      reports.push_back(
          {port_space_of(service_id), local.is_wildcard() ? "*" : local.host.text(), local.port});
    }
  }
  return reports;
}

Interface* Manager::owner_of(const Endpoint& endpoint) const {
  for (const auto& interface : interfaces_) {
    if (interface->has_address(endpoint)) return interface.get();
  }
  return nullptr;
}

// There is no routing table: every address is taken to be on the link, of whichever kind the peer is on.
Interface& Manager::interface_towards(const Endpoint& peer) const {
  if (Interface* own = owner_of(peer)) return *own;
  const bool infiniband =
      peer.family == Family::kInfiniBand || (peer.host.is_ipv4() && infiniband_gid_of(peer));
  Interface* inactive = nullptr;
  for (const auto& interface : interfaces_) {
    if (interface->is_infiniband() != infiniband) continue;
    if (interface->port().settings().state == IBV_PORT_ACTIVE) return *interface;
    if (inactive == nullptr) inactive = interface.get();
  }
  if (inactive != nullptr) return *inactive;
  if (peer.family == Family::kInfiniBand) throw VerbError(ENODEV, "AF_IB needs an InfiniBand adapter");
  return first_interface();
}

std::optional<Gid> Manager::infiniband_gid_of(const Endpoint& peer) const {
  return peer.host.is_ipv4() ? address_book_(peer.host.ipv4()) : peer.host;
}

std::uint16_t Manager::find_free_port(std::uint64_t service_prefix) {
  for (int tries = kFirstFreePort; tries <= kLastFreePort; ++tries) {
    if (++last_free_port_ < kFirstFreePort || last_free_port_ > kLastFreePort)
      last_free_port_ = kFirstFreePort;
    if (!holders_.contains(service_prefix | last_free_port_)) return last_free_port_;
  }
  throw VerbError(EADDRNOTAVAIL, "every port from {} to {} is in use", kFirstFreePort, kLastFreePort);
}

void Manager::check_port(const Identifier& claimant, std::uint64_t service_id, bool sharing) const {
  const Endpoint& wanted = claimant.local();
  for (auto [entry, end] = holders_.equal_range(service_id); entry != end; ++entry) {
    const Identifier& holder = *entry->second;
    const Endpoint& held = holder.local();
    if (&holder == &claimant || (sharing && holder.shares_port())) continue;
    if (claimant.keeps_to_family() && holder.keeps_to_family() && wanted.family != held.family) continue;
    const bool wildcard = wanted.is_wildcard() || held.is_wildcard();
    if (wildcard || wanted.host == held.host) {
      throw VerbError(wildcard ? EADDRNOTAVAIL : EADDRINUSE, "port {} is in use", held.port);
    }
  }
}

void Manager::release_port(const Identifier& holder, std::uint64_t service_id) {
  auto entry = holders_.lower_bound(service_id);
  while (entry->second != &holder) ++entry;
  holders_.erase(entry);
  if (holder.is_listening()) listener_closed_[service_id] = scheduler_.now();
}

void Manager::receive(Interface& interface, Request request) {
  if (offer(interface, request, true)) return;
  EarlyRequest& early =
      early_.emplace_back(EarlyRequest{interface, std::move(request), scheduler_.now() + kWaitForListener});
  early.request.conversation->set_handler([&early](const Event&) { early.withdrawn = true; });
  if (!recheck_.armed()) recheck_.arm_at(early.deadline);
}

void Manager::offer_early_requests() {
  for (auto early = early_.begin(); early != early_.end();) {
    const bool done =
        early->withdrawn || offer(early->interface, early->request, scheduler_.now() < early->deadline);
    early = done ? early_.erase(early) : std::next(early);
  }
  if (!early_.empty()) recheck_.arm_at(early_.front().deadline);
}

bool Manager::offer(Interface& interface, Request& request, bool may_wait) {
  auto reason = RejectReason::kInvalidServiceId;
  const auto closed = listener_closed_.find(request.service_id);
  bool may_yet_listen =
      closed != listener_closed_.end() && scheduler_.now() - closed->second < kListenerMayReturn;
  for (auto [entry, end] = holders_.equal_range(request.service_id); entry != end; ++entry) {
    Identifier& listener = *entry->second;
    may_yet_listen |= listener.is_only_bound();
    if (!listener.listens_on(interface)) continue;
    if (listener.wants(request)) {
      listener.take(interface, std::move(request));
      return true;
    }
    reason = RejectReason::kConsumerDefined;
  }
  if (reason == RejectReason::kInvalidServiceId && may_yet_listen && may_wait) return false;
  interface.nic.record(
      {.cause = Cause::kConnectionRefused,
       .what = fmt::format("rejected an rdma_cm request for {} port {}: {}",
                           port_space_of(request.service_id), request.service_id & 0xFFFF,
                           reason == RejectReason::kInvalidServiceId
                               ? "nobody listens there"
                               : "its listener has another address, family or queue pair type")});
  request.conversation->reject(reason, {});
  // Asking again would get the same answer, so there is nothing to remember.
  request.conversation->ignore();
  return true;
}

}  // namespace cnuas::rdma::cm
