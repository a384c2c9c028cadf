#include "rdma/switch/ethernet_bridge.h"

#include <algorithm>

#include "rdma/switch/port_queues.h"

namespace cnuas::rdma {
namespace {

constexpr std::uint16_t kVlanIdMask = 0x0FFF;
constexpr std::uint64_t kLinkLocalGroups = 0x0180'C200'0000;  // sixteen of them: STP, pause frames, LLDP...

std::uint64_t number_of(const MacAddress& mac) { return load_big_endian<std::uint64_t, 6>(mac.bytes.data()); }

std::uint64_t key_of(std::uint16_t vlan, const MacAddress& mac) {
  return std::uint64_t{vlan} << 48 | number_of(mac);
}

// A tag with id 0 carries only a priority.
std::uint16_t vlan_id_of(const EthernetHeader& header) { return header.vlan_tag.value_or(0) & kVlanIdMask; }

Frame retagged(const Frame& frame, EthernetHeader header, std::uint16_t vlan_id) {
  const Bytes body = frame.bytes().subspan(header.size());
  if (vlan_id == 0) {
    header.vlan_tag.reset();
  } else {
    header.vlan_tag = header.vlan_tag.value_or(0) | vlan_id;
  }
  Frame copy(header.size() + body.size());
  std::ranges::copy(body, header.emit(copy.bytes().data()));
  copy.escort() = frame.escort();
  return copy;
}

}  // namespace

EthernetBridge::EthernetBridge(Scheduler& scheduler, Switch& device)
    : scheduler_(scheduler),
      switch_(device),
      ports_(device.port_count()),
      back_pressure_(device),
      port_subscription_(device.port_observers().add([this](std::size_t port) {
        if (!forwards(port)) forget_port(port);
      })) {}

void EthernetBridge::receive(std::size_t port, Frame frame) {
  SwitchCounters& counters = switch_.counters(port);
  EthernetHeader header;
  if (!header.parse(frame.bytes())) return counters.add(SwitchCounter::kDropMalformed);
  if (frame.size() - header.size() >
      Frame::kMaxSize - EthernetHeader::kUntaggedSize - EthernetHeader::kTagSize) {
    return counters.add(SwitchCounter::kDropOversized);  // there would be no room for a tag
  }
  const bool link_local = number_of(header.destination) >> 4 == kLinkLocalGroups >> 4;
  if (link_local && switch_.queues().take_pause(port, frame.bytes())) return;
  if (ports_[port].blocked) return counters.add(SwitchCounter::kDropBlocked);
  if (header.source.is_multicast() || number_of(header.source) == 0) {
    return counters.add(SwitchCounter::kDropBadSource);
  }
  if (link_local) return counters.add(SwitchCounter::kDropLinkLocal);
  const std::uint16_t vlan = vlan_id_of(header) != 0 ? vlan_id_of(header) : vlans(port).untagged;
  if (vlan > kHighestVlan || !vlans(port).includes(vlan)) return counters.add(SwitchCounter::kDropNotInVlan);

  // A frame may have been on its way when the link went down.
  if (forwards(port)) learn(key_of(vlan, header.source), port);
  const auto found = table_.find(key_of(vlan, header.destination));
  if (found == table_.end() || has_expired(found->second)) return flood(port, header, vlan, frame);
  if (found->second.port == port) return counters.add(SwitchCounter::kDropSamePort);
  const std::size_t exit = found->second.port;
  send(port, exit, header, vlan, std::move(frame));
  if (switch_.port(exit).is_held_back() && !switch_.queues().in_use(exit)) back_pressure_.hold(port, exit);
}

void EthernetBridge::set_vlans(std::size_t port, PortVlans vlans) {
  ports_[port].vlans = std::move(vlans);
  forget_port(port);
}

void EthernetBridge::set_blocked(std::size_t port, bool blocked) {
  ports_[port].blocked = blocked;
  if (blocked) forget_port(port);
}

std::vector<EthernetBridge::Address> EthernetBridge::addresses() const {
  std::vector<Address> addresses;
  for (const auto& [key, entry] : table_) {
    if (has_expired(entry)) continue;
    Address address{
        static_cast<std::uint16_t>(key >> 48), {}, entry.port, scheduler_.now() - entry.last_seen};
    store_big_endian<6>(address.mac.bytes.data(), key);
    addresses.push_back(address);
  }
  std::ranges::sort(addresses, {}, [](const Address& address) { return key_of(address.vlan, address.mac); });
  return addresses;
}

bool EthernetBridge::has_expired(const Entry& entry) const {
  return scheduler_.now() - entry.last_seen >= switch_.config().ageing_time;
}

bool EthernetBridge::forwards(std::size_t port) const {
  return !ports_[port].blocked && switch_.carries(port, LinkLayer::kEthernet);
}

void EthernetBridge::learn(std::uint64_t key, std::size_t port) {
  if (table_.size() >= switch_.config().max_addresses && !table_.contains(key)) {
    // At most once a second, or a stream of new addresses would cost a pass over the table each.
    if (scheduler_.now() < next_purge_) return;
    next_purge_ = scheduler_.now() + std::chrono::seconds(1);
    if (std::erase_if(table_, [this](const auto& item) { return has_expired(item.second); }) == 0) return;
  }
  table_[key] = {port, scheduler_.now()};
}

void EthernetBridge::forget_port(std::size_t port) {
  std::erase_if(table_, [port](const auto& item) { return item.second.port == port; });
}

void EthernetBridge::flood(std::size_t from, const EthernetHeader& header, std::uint16_t vlan,
                           const Frame& frame) {
  switch_.counters(from).add(SwitchCounter::kFloodedFrames);
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    if (port != from && forwards(port) && vlans(port).includes(vlan))
      send(from, port, header, vlan, frame.clone());
  }
}

void EthernetBridge::send(std::size_t from, std::size_t port, EthernetHeader header, std::uint16_t vlan,
                          Frame&& frame) {
  const std::uint16_t wanted_id = vlan == vlans(port).untagged ? 0 : vlan;
  if (wanted_id != vlan_id_of(header)) frame = retagged(frame, header, wanted_id);
  if (switch_.queues().in_use(port)) return switch_.queues().enqueue(from, port, std::move(frame));
  switch_.transmit(port, std::move(frame));
}

}  // namespace cnuas::rdma
