#include "rdma/subnet/subnet_agent.h"

#include <infiniband/verbs.h>

namespace cnuas::rdma::subnet {
namespace {

using namespace std::chrono_literals;

// Every link reports four lanes of EDR. The plain speed field stops at QDR, and the extended one overrides
// it.
constexpr std::uint8_t kWidth4x = 2, kWidthsSupported = 3;
constexpr std::uint8_t kSpeedQdr = 4, kSpeedsSupported = 7;
constexpr std::uint8_t kSpeedEdr = 2, kExtendedSpeedsSupported = 3;
constexpr std::uint8_t kEightLanes = 4;
constexpr std::uint8_t kArbitrationEntries = 8;
constexpr std::uint8_t kResponseTime = 16;  // 4.096 us << 16

// The manager may have no route to us for a while, or be gone for good.
constexpr Duration kFirstTrapInterval = 50ms;
constexpr int kTrapAttempts = 8;

constexpr std::uint8_t number_of(PortState state) { return static_cast<std::uint8_t>(state); }

PortInfo initial_port_info() {
  return {.widths_enabled = kWidthsSupported,
          .widths_supported = kWidthsSupported,
          .width_active = kWidth4x,
          .speeds_supported_and_state = {kSpeedsSupported, 0},
          .physical_state_and_default = {0, static_cast<unsigned>(PhysicalState::kPolling)},
          .speed_active_and_enabled = {kSpeedQdr, kSpeedsSupported},
          .neighbour_mtu_and_sm_sl = {IBV_MTU_4096, 0},
          .lane_capacity_and_init_type = {kEightLanes, 0},
          .high_arbitration_capacity = kArbitrationEntries,
          .low_arbitration_capacity = kArbitrationEntries,
          .init_reply_and_mtu_capacity = {0, IBV_MTU_4096},
          .lanes_and_enforcement = {kEightLanes, 0},
          .response_time = kResponseTime,
          .extended_speed_active_and_supported = {kSpeedEdr, kExtendedSpeedsSupported},
          .extended_speeds_enabled = kExtendedSpeedsSupported};
}

// A manager may ask for Down at any time, and otherwise only for the next state from Init on (IBA 7.2.6).
bool may_go(std::uint8_t from, std::uint8_t to) {
  if (to == 0 || to == number_of(PortState::kDown)) return true;
  return to >= number_of(PortState::kArmed) && to <= number_of(PortState::kActive) &&
         (to == from + 1 || to == from);
}

// Zero leaves a set of widths or speeds as it is, and all ones means all that are supported.
std::uint8_t enabled_after(unsigned wanted, std::uint8_t now, std::uint8_t supported) {
  return wanted == 0 ? now : static_cast<std::uint8_t>(wanted & supported);
}

Big16 saturated(std::uint64_t count) {
  return static_cast<std::uint16_t>(std::min<std::uint64_t>(count, 0xFFFF));
}

template <typename Attribute>
MadStatus respond(SmpData& data, const Attribute& attribute) {
  data = {};
  write_over(data, attribute);
  return MadStatus::kOk;
}

}  // namespace

SubnetAgent::SubnetAgent(Scheduler& scheduler, Hardware& hardware)
    : scheduler_(scheduler),
      hardware_(hardware),
      node_(hardware.node_info()),
      ports_(node_.port_count + 1, initial_port_info()),
      switch_info_{.linear_capacity = kUnicastLids,
                   .multicast_capacity = kMulticastLids,
                   .lifetime_and_change = SwitchInfo::kPortStateChange,
                   .enforcement_capacity = kPKeysPerPort,
                   .flags = SwitchInfo::kEnforcesPartitions},
      link_timer_(scheduler, [this] { change_links(); }),
      trap_timer_(scheduler, [this] { send_trap(); }) {
  using namespace capability;
  PortInfo& own = ports_[own_number()];
  own.gid_prefix = kLinkLocalPrefix;
  own.guid_capacity = 1;
  own.capabilities = kTraps | kLaneMapping | kSystemGuid | kExtendedSpeeds | kCapabilityNotices |
                     (is_switch() ? 0 : kConnectionManagement | kVendorClasses | kClientReregistration);
  hardware.store(own_number(), read_port(own_number()));
  hardware.on_link_change = [this] {
    switch_info_.lifetime_and_change |= SwitchInfo::kPortStateChange;
    raise_trap(Notice::kLinkStateChanged);
  };
}

std::optional<PortNumber> SubnetAgent::port_named(std::uint32_t number) const {
  if (number > node_.port_count) return {};
  return is_switch() ? static_cast<PortNumber>(number) : 1;
}

// A wrong key starts the lease. If the manager does not show the right one in time, it is taken to be gone.
bool SubnetAgent::admits(const Smp& smp) {
  PortInfo& own = ports_[own_number()];
  if (scheduler_.now() >= lease_end_) own.protection_and_lmc = own.lmc();
  if (own.m_key == 0 || own.m_key == smp.m_key) {
    lease_end_ = kNever;
    return true;
  }
  if (smp.header.method == Method::kGet && own.protection_and_lmc >> 6 < 2) return true;
  own.m_key_violations = saturated(own.m_key_violations + 1);
  if (lease_end_ == kNever && own.m_key_lease_seconds != 0) {
    lease_end_ = scheduler_.now() + std::chrono::seconds(std::uint16_t{own.m_key_lease_seconds});
  }
  return false;
}

// The statuses are those of IBA 13.4.7.
bool SubnetAgent::answer(Smp& smp, PortNumber entry) {
  if (!admits(smp)) return false;
  MadHeader& header = smp.header;
  const bool hide_key = own_port().m_key != smp.m_key && own_port().protection_and_lmc >> 6 == 1;
  const bool set = header.method == Method::kSet;
  MadStatus status = MadStatus::kBadVersion;
  if (header.base_version == 1 && header.class_version == 1) {
    status = set || header.method == Method::kGet
                 ? serve(header.attribute, {set, header.modifier, entry, smp.data})
                 : MadStatus::kUnsupportedMethod;
  }
  if (hide_key && !set && header.attribute == PortInfo::kId) write_over(smp.data, Big64{});
  header.turn_into_response(status);
  return true;
}

// The attributes of IBA 14.2.5: NodeInfo is 14.2.5.3, SwitchInfo .4, GUIDInfo .5, PortInfo .6, P_KeyTable .7,
// SLtoVLMappingTable .8 and VLArbitrationTable .9. LedInfo and VendorDiag are not served.
MadStatus SubnetAgent::serve(std::uint16_t attribute, const Request& request) {
  constexpr MadStatus kUnsupported = MadStatus::kUnsupportedAttribute;
  switch (attribute) {
    case NodeDescription::kId: {
      NodeDescription description;
      hardware_.description().copy(description.text.data(), description.text.size());
      return request.set ? kUnsupported : respond(request.data, description);
    }
    case NodeInfo::kId: {
      NodeInfo info = node_;
      info.local_port = request.entry;
      return request.set ? kUnsupported : respond(request.data, info);
    }
    case GuidInfo::kId:
      return request.modifier != 0 ? MadStatus::kInvalidField
                                   : respond(request.data, GuidInfo{{node_.port_guid}});
    case PortInfo::kId: return serve_port_info(request);
    case PKeyBlock::kId: return serve_pkeys(request);
    case LaneTable::kId: return serve_lanes(request);
    case ArbitrationBlock::kId: return serve_arbitration(request);
    case SwitchInfo::kId: return is_switch() ? serve_switch_info(request) : kUnsupported;
    case LinearBlock::kId: return is_switch() ? serve_linear(request) : kUnsupported;
    case MulticastBlock::kId: return is_switch() ? serve_multicast(request) : kUnsupported;
    default: return kUnsupported;
  }
}

MadStatus SubnetAgent::serve_switch_info(const Request& request) {
  if (request.set) {
    const auto wanted = read_as<SwitchInfo>(request.data);
    if (wanted.linear_top >= kUnicastLids) return MadStatus::kInvalidField;
    hardware_.tables()->linear_top = switch_info_.linear_top = wanted.linear_top;
    switch_info_.default_ports = wanted.default_ports;
    const int change =
        switch_info_.lifetime_and_change & ~wanted.lifetime_and_change & SwitchInfo::kPortStateChange;
    switch_info_.lifetime_and_change =
        static_cast<std::uint8_t>((wanted.lifetime_and_change & 0xF8) | change);
  }
  return respond(request.data, switch_info_);
}

PortInfo SubnetAgent::read_port(PortNumber port) const {
  PortInfo info = ports_[port];
  hardware_.load(port, info);
  const Port* cable = hardware_.cable(port);
  info.set_physical_state(info.state() != number_of(PortState::kDown) ? PhysicalState::kLinkUp
                          : cable->enabled()                          ? PhysicalState::kPolling
                                                                      : PhysicalState::kDisabled);
  if (!is_switch()) {
    const PortTotals totals = hardware_.totals(port);
    info.pkey_violations = saturated(totals.receive_pkey_errors);
    info.qkey_violations = saturated(totals.qkey_errors);
  }
  return info;
}

// All or nothing.
bool SubnetAgent::write_port(PortNumber port, const PortInfo& wanted) {
  PortInfo info = read_port(port);
  const bool has_link = port != 0;
  const bool has_address = port == own_number();
  const std::uint8_t widths = enabled_after(wanted.widths_enabled, info.widths_enabled, kWidthsSupported);
  const std::uint8_t speeds = enabled_after(wanted.speed_active_and_enabled.low(),
                                            info.speed_active_and_enabled.low(), kSpeedsSupported);
  const std::uint8_t mtu = has_link ? wanted.neighbour_mtu_and_sm_sl.high() : info.mtu_capacity();
  const std::uint8_t lanes = wanted.lanes_and_enforcement.high();
  if (has_link &&
      (!may_go(info.state(), wanted.state()) || wanted.physical_state() > PhysicalState::kDisabled ||
       widths == 0 || speeds == 0 || mtu < IBV_MTU_256 || mtu > info.mtu_capacity() || lanes > kEightLanes)) {
    return false;
  }
  if (has_address && (wanted.lid >= Lid::kFirstMulticast || wanted.sm_lid >= Lid::kFirstMulticast))
    return false;

  if (has_address) {
    info.m_key = wanted.m_key;
    info.m_key_lease_seconds = wanted.m_key_lease_seconds;
    info.m_key_violations = wanted.m_key_violations;
    info.gid_prefix = wanted.gid_prefix;
    info.lid = wanted.lid;
    info.sm_lid = wanted.sm_lid;
    info.protection_and_lmc = wanted.protection_and_lmc & (is_switch() ? 0xC0 : 0xC0 | PortInfo::kLmcMask);
    info.reregister_and_timeout =
        wanted.reregister_and_timeout & (PortInfo::kClientReregister | PortInfo::kTimeoutMask);
  }
  info.neighbour_mtu_and_sm_sl = {mtu, wanted.neighbour_mtu_and_sm_sl.low()};
  if (has_link) {
    info.widths_enabled = widths;
    info.speed_active_and_enabled = {kSpeedQdr, speeds};
    info.extended_speeds_enabled =
        enabled_after(wanted.extended_speeds_enabled, info.extended_speeds_enabled, kExtendedSpeedsSupported);
    info.high_priority_limit = wanted.high_priority_limit;
    info.stall_count_and_lifetime = wanted.stall_count_and_lifetime;
    info.error_thresholds = wanted.error_thresholds;
    info.lanes_and_enforcement = {lanes == 0 ? info.lanes_and_enforcement.high() : lanes,
                                  wanted.lanes_and_enforcement.low()};
    if (wanted.state() >= number_of(PortState::kArmed)) info.set_state(wanted.state());
    if (wanted.physical_state() != PhysicalState::kUnchanged) {
      link_changes_[port] = wanted.physical_state();
    } else if (wanted.state() == number_of(PortState::kDown) && hardware_.cable(port)->enabled()) {
      link_changes_[port] = PhysicalState::kPolling;
    }
  }
  ports_[port] = info;
  ports_[port].reregister_and_timeout &= PortInfo::kTimeoutMask;
  hardware_.store(port, info);
  return true;
}

MadStatus SubnetAgent::serve_port_info(const Request& request) {
  // The top bit says that the manager knows of extended speeds.
  const auto port = port_named(request.modifier & 0x7FFF'FFFF);
  if (!port) return MadStatus::kInvalidField;
  const bool accepted = !request.set || write_port(*port, read_as<PortInfo>(request.data));
  PortInfo info = read_port(*port);
  info.local_port = request.entry;
  if (link_changes_.contains(*port)) {
    info.set_state(number_of(PortState::kDown));
    info.set_physical_state(link_changes_[*port]);
    link_timer_.arm_after(1ms);
  }
  respond(request.data, info);
  return accepted ? MadStatus::kOk : MadStatus::kInvalidField;
}

// A link that is sent back to Polling trains again at once, and comes up in Init.
void SubnetAgent::change_links() {
  for (const auto& [port, state] : std::exchange(link_changes_, {})) {
    hardware_.cable(port)->set_enabled(false);
    if (state != PhysicalState::kDisabled) hardware_.cable(port)->set_enabled(true);
  }
}

MadStatus SubnetAgent::serve_pkeys(const Request& request) {
  const auto port = port_named(is_switch() ? request.modifier >> 16 : 0);
  if (!port || (request.modifier & 0xFFFF) != 0) return MadStatus::kInvalidField;
  auto block = read_as<PKeyBlock>(request.data);
  if (request.set) hardware_.set_pkeys(*port, {block.pkeys.begin(), block.pkeys.end()});
  block = {};
  std::ranges::copy(hardware_.pkeys(*port), block.pkeys.begin());
  return respond(request.data, block);
}

MadStatus SubnetAgent::serve_lanes(const Request& request) {
  const auto entry = port_named(is_switch() ? request.modifier >> 8 : 0);
  const auto exit = port_named(is_switch() ? request.modifier & 0xFF : 0);
  if (!entry || !exit) return MadStatus::kInvalidField;
  auto table = read_as<LaneTable>(request.data);
  LaneMap lanes = hardware_.lanes(*entry, *exit);
  for (std::size_t i = 0; i < table.lanes.size(); ++i) {
    if (request.set) {
      lanes[2 * i] = table.lanes[i].high();
      lanes[2 * i + 1] = table.lanes[i].low();
    }
    table.lanes[i] = {lanes[2 * i], lanes[2 * i + 1]};
  }
  if (request.set) hardware_.set_lanes(*entry, *exit, lanes);
  return respond(request.data, table);
}

// Departs from IBA 14.2.5.9: the table is stored and read back, but no link is arbitrated by it.
MadStatus SubnetAgent::serve_arbitration(const Request& request) {
  constexpr std::uint32_t kLowPriority = 1, kHighPriority = 3;
  const std::uint32_t block = request.modifier >> 16;
  const auto port = port_named(is_switch() ? request.modifier & 0xFFFF : 0);
  if (!port || (block != kLowPriority && block != kHighPriority)) return MadStatus::kInvalidField;
  ArbitrationBlock& table = arbitration_[block << 16 | *port];
  if (request.set) table = {request.data};
  return respond(request.data, table);
}

MadStatus SubnetAgent::serve_linear(const Request& request) {
  if (request.modifier >= kUnicastLids / LinearBlock::kLids) return MadStatus::kInvalidField;
  std::vector<PortNumber>& table = hardware_.tables()->linear;
  const std::size_t first = request.modifier * LinearBlock::kLids;
  table.resize(std::max(table.size(), first + LinearBlock::kLids), kNoRoute);
  if (request.set) std::ranges::copy(request.data, &table[first]);
  std::copy_n(&table[first], LinearBlock::kLids, request.data.begin());
  return MadStatus::kOk;
}

MadStatus SubnetAgent::serve_multicast(const Request& request) {
  const std::size_t first_port =
      (request.modifier >> MulticastBlock::kPositionShift) * MulticastBlock::kPorts;
  const std::size_t first_group = (request.modifier & 0x1FF) * MulticastBlock::kGroups;
  if (first_port > node_.port_count || first_group >= kMulticastLids) return MadStatus::kInvalidField;
  std::map<Lid, PortSet>& table = hardware_.tables()->multicast;
  const PortSet window = PortSet(0xFFFF) << first_port;
  auto block = read_as<MulticastBlock>(request.data);
  for (std::size_t i = 0; i < MulticastBlock::kGroups; ++i) {
    const auto group = static_cast<Lid>(raw(Lid::kFirstMulticast) + first_group + i);
    PortSet& ports = table[group];
    if (request.set) ports = (ports & ~window) | PortSet(block.port_masks[i]) << first_port;
    block.port_masks[i] = static_cast<std::uint16_t>(((ports & window) >> first_port).to_ulong());
    if (ports.none()) table.erase(group);
  }
  return respond(request.data, block);
}

void SubnetAgent::set_manager_present(bool present) {
  Big32& capabilities = ports_[own_number()].capabilities;
  capabilities = (capabilities & ~capability::kIsManager) | (present ? capability::kIsManager : 0);
  hardware_.store(own_number(), read_port(own_number()));
  raise_trap(Notice::kCapabilitiesChanged);
}

// Any trap makes a manager look at the node again, so a new one may replace one that is still being repeated.
void SubnetAgent::raise_trap(std::uint16_t number) {
  trap_number_ = number;
  ++trap_transaction_;
  trap_attempts_ = 0;
  trap_timer_.arm_at_once();
}

// A Notice (IBA 13.4.8.2) with an M_Key of 0 (o14-1); 14.3.11 is the trap for changed capabilities. There are
// none for a bad P_Key or M_Key (14.3.8, 14.3.9).
// Departs from o14-2 and o14-3.2.1: traps are not spaced by the subnet's timeout, and do not wait for the
// port to be active.
void SubnetAgent::send_trap() {
  const PortInfo& own = own_port();
  if (own.sm_lid == Lid::kNone) return;
  const bool about_link = trap_number_ == Notice::kLinkStateChanged;
  Notice notice{about_link ? Notice::kGenericUrgent : Notice::kGenericInformation, node_.type, trap_number_,
                own.lid};
  write_over(MutableBytes(notice.details).subspan(about_link ? 0 : 2), own.lid);
  if (!about_link) write_over(MutableBytes(notice.details).subspan(6), own.capabilities);
  Smp trap{.header = {.management_class = MadClass::kSubnetByLid,
                      .method = Method::kTrap,
                      .transaction = trap_transaction_,
                      .attribute = Notice::kId}};
  write_over(trap.data, notice);
  hardware_.send_by_lid({.lid = own.sm_lid}, read_as<Mad>(bytes_of(trap)));
  if (++trap_attempts_ < kTrapAttempts)
    trap_timer_.arm_after(kFirstTrapInterval * (1 << (trap_attempts_ - 1)));
}

// IBA o14-3.a4: a TrapRepress gets no answer.
bool SubnetAgent::repress(const MadHeader& header) {
  if (header.transaction == trap_transaction_) trap_timer_.cancel();
  return header.transaction <= trap_transaction_;
}

}  // namespace cnuas::rdma::subnet
