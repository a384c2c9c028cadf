// What the subnet administrator (SA) is asked, and the records with which it answers.
#pragma once

#include "rdma/subnet/smp.h"

namespace cnuas::rdma::subnet {

inline constexpr std::uint8_t kSaClassVersion = 2;

// The records follow it. A request has one, of which the fields named in `components` must match.
struct SaHeader {
  MadHeader header{.management_class = MadClass::kAdministration, .class_version = kSaClassVersion};
  RmppHeader rmpp;
  Big64 sm_key;
  Big16 record_stride;  // in units of eight bytes
  Big16 reserved;
  Big64 components;  // bit N stands for the record's Nth field, reserved ones included
};
static_assert(sizeof(SaHeader) == 56);

// An MTU, rate or lifetime code, under two bits that say how a request wants it compared.
class Selected {
 public:
  enum class Selector : std::uint8_t { kAbove, kBelow, kExactly, kBest };

  constexpr Selected() = default;
  static constexpr Selected exactly(std::uint8_t value) { return Selected(0x80 | value); }
  constexpr Selector selector() const { return static_cast<Selector>(byte_ >> 6); }
  constexpr std::uint8_t value() const { return byte_ & 0x3F; }

 private:
  constexpr explicit Selected(int byte) : byte_(static_cast<std::uint8_t>(byte)) {}
  std::uint8_t byte_ = 0;
};

// The same bytes as ibv_path_record.
struct PathRecord {
  static constexpr std::uint16_t kId = 0x35;
  enum Component : std::uint64_t {
    kServiceId = 3,
    kDestinationGid = 1 << 2,
    kSourceGid = 1 << 3,
    kDestinationLid = 1 << 4,
    kSourceLid = 1 << 5,
    kFlowLabel = 1 << 8,
    kHopLimit = 1 << 9,
    kTrafficClass = 1 << 10,
    kReversible = 1 << 11,
    kPathCount = 1 << 12,
    kPKey = 1 << 13,
    kServiceLevel = 1 << 15,
    kMtuSelector = 1 << 16,
    kMtu = 1 << 17,
    kRateSelector = 1 << 18,
    kRate = 1 << 19,
    kLifetimeSelector = 1 << 20,
    kLifetime = 1 << 21,
  };
  static constexpr std::uint8_t kIsReversible = 0x80;

  Big64 service_id;
  Gid destination_gid;
  Gid source_gid;
  Big<Lid> destination_lid;
  Big<Lid> source_lid;
  Big24 flow_label;
  std::uint8_t hop_limit = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t reversible_and_count = 0;
  Big16 pkey;
  Big16 class_and_level;
  Selected mtu;       // an ibv_mtu
  Selected rate;      // an ibv_rate
  Selected lifetime;  // 4.096 us << this
  std::array<std::uint8_t, 7> preference_and_reserved{};

  std::uint8_t service_level() const { return class_and_level & 0xF; }
};
static_assert(sizeof(PathRecord) == 64);

struct MemberRecord {
  static constexpr std::uint16_t kId = 0x38;
  enum Component : std::uint64_t {
    kGroup = 1 << 0,
    kPort = 1 << 1,
    kQKey = 1 << 2,
    kLid = 1 << 3,
    kMtuSelector = 1 << 4,
    kMtu = 1 << 5,
    kTrafficClass = 1 << 6,
    kPKey = 1 << 7,
    kRateSelector = 1 << 8,
    kRate = 1 << 9,
    kLifetimeSelector = 1 << 10,
    kLifetime = 1 << 11,
    kServiceLevel = 1 << 12,
    kFlowLabel = 1 << 13,
    kHopLimit = 1 << 14,
    kScope = 1 << 15,
    kJoinState = 1 << 16,
    // What it takes to make a group that does not exist yet.
    kToCreate = kQKey | kTrafficClass | kPKey | kServiceLevel | kFlowLabel,
  };
  // Bits of the join state.
  static constexpr std::uint8_t kFullMember = 1, kNonMember = 2, kSendOnlyNonMember = 4,
                                kSendOnlyFullMember = 8;

  Gid group;
  Gid port;
  Big32 qkey;
  Big<Lid> lid;
  Selected mtu;
  std::uint8_t traffic_class = 0;
  Big16 pkey;
  Selected rate;
  Selected lifetime;
  Big24 level_and_flow_label;
  std::uint8_t hop_limit = 0;
  Nibbles scope_and_join_state;
  std::array<std::uint8_t, 3> proxy_and_reserved{};

  std::uint8_t service_level() const { return static_cast<std::uint8_t>(level_and_flow_label >> 20); }
  std::uint32_t flow_label() const { return level_and_flow_label & 0xF'FFFF; }
  std::uint8_t join_state() const { return scope_and_join_state.low(); }
};
static_assert(sizeof(MemberRecord) == 52);

// IP over InfiniBand's, in the default partition (RFC 4391). Subnet managers make it at the start.
inline constexpr Gid kBroadcastGroup{
    {0xFF, 0x12, 0x40, 0x1B, 0xFF, 0xFF, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0xFF}};

struct NodeRecord {
  static constexpr std::uint16_t kId = 0x11;

  Big<Lid> lid;
  Big16 reserved;
  NodeInfo info;
  NodeDescription description;
};

struct PortInfoRecord {
  static constexpr std::uint16_t kId = 0x12;
  static constexpr std::uint64_t kCapabilities = 1 << 7;

  Big<Lid> lid;
  std::uint8_t port = 0;
  std::uint8_t options = 0;
  PortInfo info;
};

struct SwitchInfoRecord {
  static constexpr std::uint16_t kId = 0x14;

  Big<Lid> lid;
  Big16 reserved;
  SwitchInfo info;
};

struct LinearRecord {
  static constexpr std::uint16_t kId = 0x15;

  Big<Lid> lid;
  Big16 block;
  Big32 reserved;
  LinearBlock table;
};

struct MulticastRecord {
  static constexpr std::uint16_t kId = 0x17;

  Big<Lid> lid;
  Big16 position_and_block;
  Big32 reserved;
  MulticastBlock table;
};

struct SmInfoRecord {
  static constexpr std::uint16_t kId = 0x18;

  Big<Lid> lid;
  Big16 reserved;
  SmInfo info;
};

struct LinkRecord {
  static constexpr std::uint16_t kId = 0x20;

  Big<Lid> from_lid;
  std::uint8_t from_port = 0;
  std::uint8_t to_port = 0;
  Big<Lid> to_lid;
};

}  // namespace cnuas::rdma::subnet
