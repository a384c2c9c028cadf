#include "rdma/subnet/sweep.h"

namespace cnuas::rdma::subnet {
namespace {

constexpr std::uint8_t kSubnetTimeout = 18;  // 4.096 us << 18: about a second
// More could not be given LIDs.
constexpr std::size_t kMaxNodes = raw(Lid::kFirstMulticast) - 1;
// Nodes are dealt with a few at a time, so that a large subnet does not hold up the lab.
constexpr std::size_t kPortsAtOnce = 512;

PortState state_of(const PortInfo& info) { return static_cast<PortState>(info.state()); }

}  // namespace

Lid LidBook::assign(std::uint64_t guid, Lid held) {
  if (const auto known = lids_.find(guid); known != lids_.end()) return known->second;
  if (held == Lid::kNone || held >= Lid::kFirstMulticast || taken_.contains(held)) {
    while (taken_.contains(Lid{lowest_free_})) ++lowest_free_;
    held = Lid{lowest_free_};
    if (held == Lid::kFirstMulticast) return Lid::kNone;
  }
  taken_.insert(held);
  return lids_[guid] = held;
}

Sweep::Sweep(SmpQueue& queue, LidBook& lids, const SubnetMap& before, std::set<SmpQueue::Path> shunned,
             std::function<void(SubnetMap)> on_done)
    : queue_(queue),
      lids_(lids),
      before_(before),
      shunned_(std::move(shunned)),
      on_done_(std::move(on_done)) {
  queue_.get<NodeInfo>({}, 0, [this](const NodeInfo& info) { arrive(info, {}, {}); });
  queue_.then([this] { assign_lids(); });
}

void Sweep::arrive(const NodeInfo& info, const SmpQueue::Path& path, std::optional<LinkEnd> from) {
  if (!map_.by_port_guid.contains(info.port_guid)) {
    if (from && (info.local_port == 0 || info.local_port > info.port_count ||
                 info.port_count > kMaxSwitchPorts || map_.nodes.size() == kMaxNodes)) {
      return;
    }
    map_.by_port_guid[info.port_guid] = map_.nodes.size();
    map_.nodes.push_back({.info = info, .path = path, .ports = std::vector<MappedPort>(info.port_count + 1)});
    describe(map_.nodes.size() - 1);
  }
  if (!from) return;

  // A port cannot have two cables, so a second node with the same GUID is left out.
  const LinkEnd here{map_.by_port_guid[info.port_guid], info.local_port};
  MappedNode& node = map_.nodes[here.node];
  if (here.port == 0 || here.port >= node.ports.size() || node.ports[here.port].peer ||
      map_.nodes[from->node].ports[from->port].peer ||
      (!node.is_switch() && here.port != node.own_number())) {
    return;
  }
  node.ports[here.port].peer = from;
  map_.nodes[from->node].ports[from->port].peer = here;
}

void Sweep::describe(std::size_t index) {
  const MappedNode& node = map_.nodes[index];
  const auto read_port = [this, index](PortNumber port) {
    queue_.get<PortInfo>(map_.nodes[index].path, port, [this, index, port](const PortInfo& info) {
      map_.nodes[index].ports[port].info = info;
      if (map_.nodes[index].is_switch() && port != 0) explore({index, port});
    });
  };
  queue_.get<NodeDescription>(node.path, 0, [this, index](const NodeDescription& description) {
    map_.nodes[index].description = description;
  });
  if (!node.is_switch()) return read_port(node.own_number());

  queue_.get<SwitchInfo>(node.path, 0, [this, index, read_port](SwitchInfo info) {
    // Writing the change flag back clears it. The ports are read after that, so no change can slip between.
    if ((info.lifetime_and_change & SwitchInfo::kPortStateChange) != 0)
      queue_.set(map_.nodes[index].path, 0, info);
    info.lifetime_and_change &= ~SwitchInfo::kPortStateChange;
    map_.nodes[index].switch_info = info;
    for (std::size_t port = 0; port < map_.nodes[index].ports.size(); ++port)
      read_port(static_cast<PortNumber>(port));
  });
}

void Sweep::explore(LinkEnd from) {
  const MappedNode& node = map_.nodes[from.node];
  const MappedPort& port = node.ports[from.port];
  if (port.peer || state_of(port.info) < PortState::kInit || node.path.size() == kMaxDirectedHops) return;
  SmpQueue::Path path = node.path;
  path.push_back(from.port);
  if (shunned_.contains(path)) return;
  queue_.probe(path, [this, path, from](const NodeInfo& info) { arrive(info, path, from); });
}

// Those that have a LID go first, so that they keep it. Otherwise the order is that of the GUIDs, adapters
// before switches, so that a lab gets the same LIDs every time.
void Sweep::assign_lids() {
  std::vector<MappedNode*> order;
  for (MappedNode& node : map_.nodes) order.push_back(&node);
  std::ranges::sort(order, {}, [](const MappedNode* node) {
    return std::tuple(node->own_port().lid == Lid::kNone, node->is_switch(),
                      std::uint64_t{node->info.port_guid});
  });
  for (MappedNode* node : order) node->lid = lids_.assign(node->info.port_guid, node->own_port().lid);
  queue_.then([this] {
    router_.emplace(map_);
    queue_.then([this] { route(); });
  });
}

void Sweep::for_each_node(const std::function<void(std::size_t)>& visit, const std::function<void()>& then,
                          std::size_t next) {
  for (std::size_t ports = 0; next < map_.nodes.size() && ports < kPortsAtOnce; ++next) {
    ports += map_.nodes[next].ports.size();
    visit(next);
  }
  if (next == map_.nodes.size()) return queue_.then(then);
  queue_.then([this, visit, then, next] { for_each_node(visit, then, next); });
}

void Sweep::route() {
  if (router_->advance()) return queue_.then([this] { route(); });
  std::uint16_t top = 0;
  for (const MappedNode& node : map_.nodes) top = std::max(top, raw(node.lid));
  for_each_node([this, top](std::size_t index) { write_table(map_.nodes[index], top); },
                [this] {
                  for_each_node([this](std::size_t index) { write_address(index); },
                                [this] { raise_ports(PortState::kArmed); });
                });
}

void Sweep::write_port(LinkEnd end, PortInfo info, std::uint8_t state) {
  info.set_state(state);
  info.set_physical_state(PhysicalState::kUnchanged);
  queue_.set(map_.nodes[end.node].path, end.port, info,
             [this, end](const PortInfo& result) { map_.nodes[end.node].ports[end.port].info = result; });
}

void Sweep::write_address(std::size_t index) {
  const Lid own_lid = map_.nodes[0].lid;
  const MappedNode& node = map_.nodes[index];
  PortInfo info = node.own_port();
  if (info.lid == node.lid && info.sm_lid == own_lid && info.lmc() == 0 &&
      info.gid_prefix == kLinkLocalPrefix && before_.find(node.info.port_guid) != nullptr) {
    return;
  }
  // A port that has had a manager may be in groups of which we know nothing.
  const bool rejoin =
      info.sm_lid != Lid::kNone && (info.capabilities & capability::kClientReregistration) != 0;
  info.reregister_and_timeout = kSubnetTimeout | (rejoin ? PortInfo::kClientReregister : 0);
  info.lid = node.lid;
  info.sm_lid = own_lid;
  info.gid_prefix = kLinkLocalPrefix;
  info.protection_and_lmc = 0;
  write_port({index, node.own_number()}, info, 0);
}

void Sweep::write_table(MappedNode& node, std::uint16_t top_lid) {
  if (!node.is_switch()) return;
  const MappedNode* known = before_.find(node.info.port_guid);
  const Bytes old = known == nullptr ? Bytes() : known->linear;
  for (std::size_t first = 0; first < node.linear.size(); first += LinearBlock::kLids) {
    const auto block = read_as<LinearBlock>(Bytes(node.linear).subspan(first));
    if (first < old.size() && std::ranges::equal(block.ports, old.subspan(first, LinearBlock::kLids)))
      continue;
    queue_.set(node.path, static_cast<std::uint32_t>(first / LinearBlock::kLids), block);
  }
  if (node.switch_info.linear_top != top_lid) {
    node.switch_info.linear_top = top_lid;
    queue_.set(node.path, 0, node.switch_info);
  }
}

// Both ends of a link are armed before either is active, so that neither sends what the other would drop.
void Sweep::raise_ports(PortState state) {
  for_each_node([this, state](std::size_t index) { raise_ports_of(index, state); },
                [this, state] {
                  if (state == PortState::kArmed) return raise_ports(PortState::kActive);
                  std::exchange(on_done_, nullptr)(std::move(map_));
                });
}

void Sweep::raise_ports_of(std::size_t index, PortState state) {
  const std::vector<MappedPort>& ports = map_.nodes[index].ports;
  for (std::size_t number = 1; number < ports.size(); ++number) {
    PortInfo info = ports[number].info;
    const std::optional<LinkEnd>& peer = ports[number].peer;
    if (!peer || info.state() + 1 != static_cast<int>(state)) continue;
    const PortInfo& far = map_.nodes[peer->node].ports[peer->port].info;
    info.neighbour_mtu_and_sm_sl = {std::min(info.mtu_capacity(), far.mtu_capacity()), 0};
    write_port({index, static_cast<PortNumber>(number)}, info, static_cast<std::uint8_t>(state));
  }
}

}  // namespace cnuas::rdma::subnet
