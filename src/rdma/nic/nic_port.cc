#include "rdma/nic/nic_port.h"

#include <algorithm>

#include "rdma/nic/verb_error.h"
#include "rdma/wire/congestion.h"
#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma {
namespace {

constexpr std::size_t kInfiniBandPKeys = 32;
constexpr std::uint8_t kDefaultHopLimit = 64;
constexpr std::uint16_t kFirstDynamicPort = 0xC000;
constexpr std::uint32_t kMaxFlowLabel = 0xF'FFFF;
// Management and plain Ethernet; queue pairs keep their packets to themselves while paused.
constexpr std::size_t kMaxHeldFrames = 4096;

PortSettings initial_settings(const NicConfig& config) {
  PortSettings settings{.active_mtu = config.mtu, .pkeys = {kDefaultPKey}};
  if (config.link_layer == LinkLayer::kInfiniBand) {
    settings.pkeys.resize(kInfiniBandPKeys);
  } else {
    settings.capability_mask = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS;
  }
  return settings;
}

NicCounter counter_for(ParseResult fault) {
  if (fault == ParseResult::kBadIcrc) return NicCounter::kDropBadIcrc;
  return fault == ParseResult::kBadVcrc ? NicCounter::kDropBadVcrc : NicCounter::kDropMalformed;
}

// Whether it asks something of the subnet or performance agent, which are the adapter's own.
bool is_for_agents(Bytes mad) {
  constexpr std::uint8_t kSubnet = 0x01, kPerformance = 0x04, kSubnetDirected = 0x81;
  constexpr std::uint8_t kGet = 0x01, kSet = 0x02, kTrapRepress = 0x07;
  constexpr std::uint16_t kSmInfo = 0x20;
  const std::uint8_t management_class = mad[1];
  const std::uint8_t method = mad[3];
  if (method != kGet && method != kSet && method != kTrapRepress) return false;
  const bool subnet = management_class == kSubnet || management_class == kSubnetDirected;
  return subnet ? load_big_endian<std::uint16_t>(&mad[16]) != kSmInfo : management_class == kPerformance;
}

}  // namespace

std::string sender_of(const Packet& packet) {
  const Route& route = packet.route;
  const std::string adapter = route.link_layer == LinkLayer::kEthernet
                                  ? route.grh->source.text()
                                  : fmt::format("LID {}", raw(route.lrh.source));
  return traits_of(packet.bth.opcode).deth
             ? fmt::format("queue pair {:#x} at {}", packet.deth.source_qp, adapter)
             : adapter;
}

NicPort::NicPort(Scheduler& scheduler, const NicConfig& config, Demultiplexer& transport)
    : config_(config),
      transport_(transport),
      settings_(initial_settings(config)),
      cable_(scheduler, [this](std::vector<Frame>& frames) { receive(frames); }),
      pauses_(scheduler, [this] { resume(); }),
      neighbours_(scheduler, config.mac, gids_, [this](Frame frame) { put_on_cable(std::move(frame)); }),
      link_subscription_(cable_.link_observers().add([this](bool up) { follow_link(up); })) {
  derive_gids();
}

void NicPort::set_gids(std::vector<Gid> gids) {
  guest_owns_addresses_ = true;
  gids_ = std::move(gids);
}

void NicPort::derive_gids() {
  if (guest_owns_addresses_) return;
  gids_ = {Gid::from_parts(settings_.gid_prefix, guid())};
  if (link_layer() == LinkLayer::kEthernet) gids_.push_back(Gid::from_ipv4(config_.ipv4));
}

void NicPort::follow_link(bool up) {
  pauses_.end_all();
  PortSettings settings = settings_;
  const ibv_port_state trained = link_layer() == LinkLayer::kEthernet ? IBV_PORT_ACTIVE : IBV_PORT_INIT;
  settings.state = up ? trained : IBV_PORT_DOWN;
  configure(std::move(settings));
}

void NicPort::configure(PortSettings settings) {
  const PortSettings old = std::exchange(settings_, std::move(settings));
  derive_gids();
  // First, so that a program which answers an event by looking at the port sees the new values.
  settings_observers_.notify();
  if (old.lid != settings_.lid || old.lmc != settings_.lmc) raise(IBV_EVENT_LID_CHANGE);
  if (old.gid_prefix != settings_.gid_prefix) raise(IBV_EVENT_GID_CHANGE);
  if (old.pkeys != settings_.pkeys) raise(IBV_EVENT_PKEY_CHANGE);
  if (old.sm_lid != settings_.sm_lid || old.sm_sl != settings_.sm_sl) raise(IBV_EVENT_SM_CHANGE);
  const bool active = settings_.state == IBV_PORT_ACTIVE;
  if (active != (old.state == IBV_PORT_ACTIVE)) raise(active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
}

Route NicPort::route_to(const ibv_ah_attr& address, const MacAddress& peer_mac) const {
  if (address.port_num != 1)
    throw VerbError(EINVAL, "port_num is {}, but the only port is 1", address.port_num);
  Route route{.link_layer = link_layer()};
  if (address.is_global != 0) {
    if (address.grh.sgid_index >= gids_.size()) {
      throw VerbError(EINVAL, "sgid_index is {}, but the last GID is {}", address.grh.sgid_index,
                      gids_.size() - 1);
    }
    if (gids_[address.grh.sgid_index] == Gid{})
      throw VerbError(EINVAL, "GID {} is empty", address.grh.sgid_index);
    route.grh = Grh{.source = gids_[address.grh.sgid_index],
                    .destination = Gid::from_bytes(address.grh.dgid.raw),
                    .flow_label = address.grh.flow_label & kMaxFlowLabel,
                    .traffic_class = address.grh.traffic_class,
                    .hop_limit = address.grh.hop_limit};
  }

  if (link_layer() == LinkLayer::kInfiniBand) {
    const auto level = static_cast<std::uint8_t>(address.sl & 0xF);
    const int path_bits = address.src_path_bits & ((1 << settings_.lmc) - 1);
    route.lrh = {.virtual_lane = settings_.sl_to_vl[level],
                 .service_level = level,
                 .destination = Lid{address.dlid},
                 .source = static_cast<Lid>(raw(settings_.lid) | path_bits)};
    return route;
  }

  if (!route.grh) throw VerbError(EINVAL, "RoCE needs is_global and a destination GID; try GID index 1");
  Grh& ip = *route.grh;
  if (ip.destination == Gid{}) throw VerbError(EINVAL, "the destination GID is all zeros");
  // A group's name picks its family; rdma_cm joins IPv4 groups whichever GID the sender is bound to.
  for (const Gid& own : gids_) {
    const bool mismatched = ip.source.is_ipv4() != ip.destination.is_ipv4();
    if (ip.destination.is_multicast() && mismatched && own != Gid{}) ip.source = own;
  }
  if (ip.source.is_ipv4() != ip.destination.is_ipv4()) {
    throw VerbError(EINVAL,
                    "source GID {} and destination GID {} are of different IP versions; use the same "
                    "GID index at both ends",
                    ip.source.text(), ip.destination.text());
  }
  if (ip.hop_limit == 0) ip.hop_limit = kDefaultHopLimit;
  route.roce = {.destination = peer_mac,
                .source = config_.mac,
                .udp_source_port = ibv_flow_label_to_udp_sport(ip.flow_label)};
  return route;
}

Route NicPort::route_back(const Route& arrival) const {
  Route route = arrival;
  if (route.grh) {
    std::swap(route.grh->source, route.grh->destination);
    route.grh->hop_limit = kDefaultHopLimit;
  }
  route.roce = {.destination = arrival.roce.source,
                .source = config_.mac,
                .vlan_tag = arrival.roce.vlan_tag,
                .udp_source_port = std::max(arrival.roce.udp_source_port, kFirstDynamicPort)};
  std::swap(route.lrh.source, route.lrh.destination);
  route.lrh.virtual_lane = settings_.sl_to_vl[route.lrh.service_level];
  return route;
}

void NicPort::send_management(const ManagementPacket& management) {
  Packet packet{.route = management.route,
                .bth = {.opcode = Opcode::of(Transport::kUd, Operation::kSendOnly),
                        .destination_qp = management.remote_qp,
                        .psn = management_psn_},
                .deth = {.qkey = management.qkey, .source_qp = management.local_qp},
                .payload = management.mad};
  management_psn_ = management_psn_ + 1;
  if (management.local_qp == 0) {
    packet.route.lrh.virtual_lane = kManagementLane;
    packet.deth.qkey = 0;
  } else if (management.pkey_index < settings_.pkeys.size()) {
    packet.bth.pkey = settings_.pkeys[management.pkey_index];
  }
  send(emit(packet), packet.route);
}

void NicPort::send_ethernet(Frame frame) { put_on_cable(std::move(frame)); }

void NicPort::send(Frame frame, const Route& route) {
  const bool ethernet = link_layer() == LinkLayer::kEthernet;
  if (!ethernet && route.lrh.virtual_lane != kManagementLane && settings_.state != IBV_PORT_ACTIVE) {
    counters_.add(cable_.link_up() ? NicCounter::kDropPortNotActive : NicCounter::kDropLinkDown);
  } else if (ethernet ? route.roce.destination == config_.mac : owns(route.lrh.destination)) {
    counters_.add(NicCounter::kLoopbackFrames);
    cable_.loop_back(std::move(frame));
  } else {
    // A switch never returns a frame to its sender, so members of the group here get a copy of their own.
    if (route.grh && transport_.has_joined(route.grh->destination)) {
      counters_.add(NicCounter::kLoopbackFrames);
      cable_.loop_back(frame.clone());
    }
    put_on_cable(std::move(frame));
  }
}

bool NicPort::hold_if_paused(Frame& frame) {
  if (!is_paused(priority_of(frame.bytes()))) return false;
  if (held_.size() < kMaxHeldFrames) {
    held_.push_back(std::move(frame));
  } else {
    counters_.add(NicCounter::kDropPaused);
  }
  return true;
}

void NicPort::resume() {
  for (Frame& frame : std::exchange(held_, {})) put_on_cable(std::move(frame));
  resume_observers_.notify();
}

void NicPort::put_on_cable(Frame frame) {
  if (paused() != 0 && hold_if_paused(frame)) return;
  const std::size_t size = frame.size();
  if (cable_.send(std::move(frame))) {
    counters_.add(NicCounter::kTxFrames);
    counters_.add(NicCounter::kTxBytes, size);
  } else {
    counters_.add(NicCounter::kDropLinkDown);
  }
}

void NicPort::receive(std::vector<Frame>& frames) {
  for (const Frame& frame : frames) {
    counters_.add(NicCounter::kRxFrames);
    counters_.add(NicCounter::kRxBytes, frame.size());
    receive_one(frame);
  }
  transport_.end_of_batch();
}

void NicPort::receive_one(const Frame& frame) {
  if (gids_.empty()) return receive_ethernet(frame.bytes());
  const ParseResult result = parse(frame.bytes(), link_layer(), arrived_);
  // IBA 13.5.3.1: VL15 carries QP0's packets and no others.
  const bool for_qp0 = link_layer() == LinkLayer::kInfiniBand && arrived_.bth.destination_qp == 0;
  const bool on_management_lane =
      link_layer() == LinkLayer::kInfiniBand && arrived_.route.lrh.virtual_lane == kManagementLane;
  if (result == ParseResult::kNotRdma ||
      (guest_owns_addresses_ && result == ParseResult::kOk && !is_for_us(arrived_.route))) {
    receive_ethernet(frame.bytes());
  } else if (result != ParseResult::kOk) {
    counters_.add(counter_for(result));
  } else if (for_qp0 != on_management_lane) {
    counters_.add(NicCounter::kDropMalformed);
  } else if (!is_for_us(arrived_.route) && !(for_qp0 && arrived_.route.lrh.destination == Lid::kPermissive)) {
    counters_.add(NicCounter::kDropNotForUs);
  } else if (link_layer() == LinkLayer::kInfiniBand && !for_qp0 && settings_.state < IBV_PORT_ARMED) {
    counters_.add(NicCounter::kDropPortNotActive);
  } else if (for_qp0 || arrived_.bth.destination_qp == 1) {
    receive_management(arrived_, frame);
  } else {
    transport_.receive(arrived_, frame);
  }
}

bool NicPort::owns(Lid lid) const {
  return lid != Lid::kNone && raw(lid) >> settings_.lmc == raw(settings_.lid) >> settings_.lmc;
}

bool NicPort::is_for_us(const Route& route) const {
  const bool group = route.grh && route.grh->destination.is_multicast();
  if (route.grh && !group && std::ranges::count(gids_, route.grh->destination) == 0) return false;
  if (link_layer() == LinkLayer::kEthernet) {
    return route.roce.destination == (group ? multicast_mac_of(route.grh->destination) : config_.mac);
  }
  return group ? is_multicast(route.lrh.destination) : owns(route.lrh.destination);
}

void NicPort::receive_ethernet(Bytes frame) {
  // The word to resume still counts when PFC has just been turned off.
  const Dcb* link = cable_.peer_dcb();
  if (const PrioritySet honoured = (link != nullptr ? link->pfc : 0) | paused()) {
    if (const std::optional<PauseRequest> request = parse_pause(frame)) {
      counters_.add(NicCounter::kPausesReceived);
      return pauses_.obey(*request, honoured, cable_.rate());
    }
  }
  if (const auto message = guest_owns_addresses_ ? std::nullopt : parse_neighbour_message(frame)) {
    neighbours_.receive(*message);
  } else if (ethernet_observers_.empty()) {
    counters_.add(NicCounter::kDropNotRdma);
  }
  ethernet_observers_.notify(frame);
}

std::optional<std::uint16_t> NicPort::index_of_pkey(std::uint16_t arrived) const {
  const auto found =
      std::ranges::find_if(settings_.pkeys, [&](std::uint16_t own) { return pkeys_match(own, arrived); });
  if (found == settings_.pkeys.end()) return std::nullopt;
  return static_cast<std::uint16_t>(found - settings_.pkeys.begin());
}

// IBA 13.5.3.1: a MAD of any size but 256 bytes is dropped.
void NicPort::receive_management(const Packet& packet, const Frame& frame) {
  ManagementPacket management{.route = packet.route,
                              .local_qp = packet.bth.destination_qp,
                              .remote_qp = packet.deth.source_qp,
                              .qkey = packet.deth.qkey};
  const std::optional<std::uint16_t> pkey_index = index_of_pkey(packet.bth.pkey);
  if (packet.bth.opcode != Opcode::of(Transport::kUd, Operation::kSendOnly) ||
      packet.payload.size() != management.mad.size()) {
    counters_.add(NicCounter::kDropMalformed);
  } else if (management.local_qp == 1 && !pkey_index) {
    counters_.add(NicCounter::kDropBadPKey);
  } else if (management.local_qp == 1 && management.qkey != kGeneralServicesQKey) {
    counters_.add(NicCounter::kDropBadQKey);
  } else if (transport_.has_qp(management.local_qp) && !is_for_agents(packet.payload)) {
    transport_.receive(packet, frame);
  } else {
    if (management.local_qp == 1) management.pkey_index = pkey_index.value_or(0);
    std::ranges::copy(packet.payload, management.mad.begin());
    // Data that came before a disconnect request must be in memory before the program hears of it.
    transport_.end_of_batch();
    management_observers_.notify(management);
  }
}

}  // namespace cnuas::rdma
