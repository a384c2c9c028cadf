// Subnet management packets (SMPs) and their attributes.
#pragma once

#include "rdma/subnet/mad.h"
#include "rdma/wire/address.h"

namespace cnuas::rdma::subnet {

using SmpData = std::array<std::uint8_t, 64>;

inline constexpr std::size_t kMaxDirectedHops = 63;

struct Smp {
  MadHeader header;
  Big64 m_key;
  // The rest, but for the data, is for directed ones only. Paths use the indexes from 1 to the hop count.
  Big<Lid> directed_source;
  Big<Lid> directed_destination;
  std::array<std::uint8_t, 28> reserved{};
  SmpData data{};
  std::array<std::uint8_t, kMaxDirectedHops + 1> initial_path{};
  std::array<std::uint8_t, kMaxDirectedHops + 1> return_path{};
};
static_assert(sizeof(Smp) == kMadSize);

enum class NodeType : std::uint8_t { kAdapter = 1, kSwitch = 2 };

struct Notice {
  static constexpr std::uint16_t kId = 0x02;
  static constexpr std::uint16_t kLinkStateChanged = 128, kCapabilitiesChanged = 144;
  static constexpr std::uint8_t kGenericUrgent = 0x81, kGenericInformation = 0x84;

  std::uint8_t type = 0;
  Big<NodeType, 3> producer;
  Big16 trap_number;
  Big<Lid> issuer;
  Big16 toggle_and_count;
  std::array<std::uint8_t, 54> details{};
};

struct NodeDescription {
  static constexpr std::uint16_t kId = 0x10;

  std::array<char, 64> text{};  // without a terminator if it is full
};

struct NodeInfo {
  static constexpr std::uint16_t kId = 0x11;

  std::uint8_t base_version = 1;
  std::uint8_t class_version = 1;
  NodeType type{};
  std::uint8_t port_count = 0;
  Big64 system_guid;
  Big64 node_guid;
  Big64 port_guid;
  Big16 partition_capacity;
  Big16 device_id;
  Big32 revision;
  std::uint8_t local_port = 0;  // the one on which the question arrived
  Big24 vendor_id;
};
static_assert(sizeof(NodeInfo) == 40);

struct SwitchInfo {
  static constexpr std::uint16_t kId = 0x12;
  static constexpr std::uint8_t kPortStateChange = 0x04;  // writing it clears it
  static constexpr std::uint8_t kEnforcesPartitions = 0xC0;

  Big16 linear_capacity;
  Big16 random_capacity;
  Big16 multicast_capacity;
  Big16 linear_top;
  std::array<std::uint8_t, 3> default_ports{};
  std::uint8_t lifetime_and_change = 0;
  Big16 lids_per_port;
  Big16 enforcement_capacity;
  std::uint8_t flags = 0;
  std::uint8_t reserved = 0;
  Big16 multicast_top;
};
static_assert(sizeof(SwitchInfo) == 20);

struct GuidInfo {
  static constexpr std::uint16_t kId = 0x14;

  std::array<Big64, 8> guids;
};

enum class PhysicalState : std::uint8_t { kUnchanged, kSleep, kPolling, kDisabled, kTraining, kLinkUp };

namespace capability {
inline constexpr std::uint32_t kIsManager = 1 << 1;
inline constexpr std::uint32_t kTraps = 1 << 3;
inline constexpr std::uint32_t kLaneMapping = 1 << 6;
inline constexpr std::uint32_t kSystemGuid = 1 << 11;
inline constexpr std::uint32_t kExtendedSpeeds = 1 << 14;
inline constexpr std::uint32_t kConnectionManagement = 1 << 16;
inline constexpr std::uint32_t kVendorClasses = 1 << 20;
inline constexpr std::uint32_t kCapabilityNotices = 1 << 22;
inline constexpr std::uint32_t kClientReregistration = 1 << 25;
}  // namespace capability

struct PortInfo {
  static constexpr std::uint16_t kId = 0x15;
  static constexpr std::uint8_t kLmcMask = 0x07;
  static constexpr std::uint8_t kEnforceInbound = 0x8, kEnforceOutbound = 0x4;
  static constexpr std::uint8_t kClientReregister = 0x80, kTimeoutMask = 0x1F;

  Big64 m_key;
  Big64 gid_prefix;
  Big<Lid> lid;
  Big<Lid> sm_lid;
  Big32 capabilities;
  Big16 diagnostic_code;
  Big16 m_key_lease_seconds;
  std::uint8_t local_port = 0;
  std::uint8_t widths_enabled = 0;
  std::uint8_t widths_supported = 0;
  std::uint8_t width_active = 0;
  Nibbles speeds_supported_and_state;
  Nibbles physical_state_and_default;
  std::uint8_t protection_and_lmc = 0;  // the M_Key's protection level is the top two bits
  Nibbles speed_active_and_enabled;
  Nibbles neighbour_mtu_and_sm_sl;
  Nibbles lane_capacity_and_init_type;
  std::uint8_t high_priority_limit = 0;
  std::uint8_t high_arbitration_capacity = 0;
  std::uint8_t low_arbitration_capacity = 0;
  Nibbles init_reply_and_mtu_capacity;
  std::uint8_t stall_count_and_lifetime = 0;
  Nibbles lanes_and_enforcement;
  Big16 m_key_violations;
  Big16 pkey_violations;
  Big16 qkey_violations;
  std::uint8_t guid_capacity = 0;
  std::uint8_t reregister_and_timeout = 0;
  std::uint8_t response_time = 0;
  std::uint8_t error_thresholds = 0;
  Big16 max_credit_hint;
  Big32 round_trip_latency;
  Big16 more_capabilities;
  Nibbles extended_speed_active_and_supported;
  std::uint8_t extended_speeds_enabled = 0;

  // In a Set, zero in either state leaves it as it is.
  std::uint8_t state() const { return speeds_supported_and_state.low(); }
  void set_state(std::uint8_t state) {
    speeds_supported_and_state = {speeds_supported_and_state.high(), state};
  }
  PhysicalState physical_state() const { return PhysicalState{physical_state_and_default.high()}; }
  void set_physical_state(PhysicalState state) {
    physical_state_and_default = {static_cast<unsigned>(state), physical_state_and_default.low()};
  }
  std::uint8_t lmc() const { return protection_and_lmc & kLmcMask; }
  std::uint8_t mtu_capacity() const { return init_reply_and_mtu_capacity.low(); }
};
static_assert(sizeof(PortInfo) == 64);

struct PKeyBlock {
  static constexpr std::uint16_t kId = 0x16;

  std::array<Big16, 32> pkeys;
};

struct LaneTable {
  static constexpr std::uint16_t kId = 0x17;

  std::array<Nibbles, 8> lanes;  // of service levels 0 and 1, 2 and 3, ...
};

struct ArbitrationBlock {
  static constexpr std::uint16_t kId = 0x18;

  SmpData lanes_and_weights{};
};

struct LinearBlock {
  static constexpr std::uint16_t kId = 0x19;
  static constexpr std::size_t kLids = 64;

  std::array<std::uint8_t, kLids> ports{};
};

// The modifier's low bits choose 32 groups, and its top four bits choose 16 ports.
struct MulticastBlock {
  static constexpr std::uint16_t kId = 0x1B;
  static constexpr std::size_t kGroups = 32, kPorts = 16;
  static constexpr int kPositionShift = 28;

  std::array<Big16, kGroups> port_masks;
};

struct SmInfo {
  static constexpr std::uint16_t kId = 0x20;
  static constexpr std::uint8_t kMaster = 3;

  Big64 guid;
  Big64 sm_key;
  Big32 activity;
  Nibbles priority_and_state;
};

}  // namespace cnuas::rdma::subnet
