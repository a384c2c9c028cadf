// RDMA packets on either link layer: parse() checks a frame once, at the door, and emit() builds one.
// Numbers are in host order. A parsed packet emits to the bytes that it came from.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "rdma/fabric/frame.h"
#include "rdma/wire/address.h"
#include "rdma/wire/opcode.h"

namespace cnuas::rdma {

inline constexpr std::uint16_t kRoceUdpPort = 4791;
inline constexpr std::size_t kGrhSize = 40;

// What RoCEv2 puts round a packet, but for the IP fields that it shares with the GRH.
struct RoceEnvelope {
  MacAddress destination;
  MacAddress source;
  std::optional<std::uint16_t> vlan_tag;  // priority, DEI and VLAN id
  std::uint16_t ipv4_id = 0;
  bool dont_fragment = true;
  std::uint16_t udp_source_port = 0;
  std::uint16_t udp_checksum = 0;
};

struct Lrh {
  std::uint8_t virtual_lane = 0;
  std::uint8_t service_level = 0;
  Lid destination = Lid::kNone;
  Lid source = Lid::kNone;
};

// The GRH, or on RoCEv2 the IP header: IPv4 if the destination is an IPv4 GID.
struct Grh {
  Gid source;
  Gid destination;
  std::uint32_t flow_label = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 0;
};

struct Bth {
  Opcode opcode;
  bool solicited = false;
  bool migration_request = false;
  bool forward_congestion = false;
  bool backward_congestion = false;
  bool ack_request = false;
  std::uint16_t pkey = kDefaultPKey;
  std::uint32_t destination_qp = 0;
  Psn psn;
};

struct Deth {
  std::uint32_t qkey = 0;
  std::uint32_t source_qp = 0;
};

struct Reth {
  std::uint64_t address = 0;
  std::uint32_t rkey = 0;
  std::uint32_t length = 0;
};

struct AtomicEth {
  std::uint64_t address = 0;
  std::uint32_t rkey = 0;
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;
};

struct Aeth {
  static constexpr std::uint8_t kAckWithoutCredits = 0x1F;
  static constexpr std::uint8_t kRnrNak = 0x20;  // plus a five-bit timer code
  static constexpr std::uint8_t kNakSequence = 0x60;
  static constexpr std::uint8_t kNakInvalidRequest = 0x61;
  static constexpr std::uint8_t kNakRemoteAccess = 0x62;
  static constexpr std::uint8_t kNakRemoteOperational = 0x63;

  std::uint8_t syndrome = 0;
  std::uint32_t msn = 0;

  bool is_ack() const { return syndrome < kRnrNak; }
  bool is_rnr_nak() const { return (syndrome & 0xE0) == kRnrNak; }
};

// The headers that carry a packet to its adapter.
struct Route {
  LinkLayer link_layer = LinkLayer::kEthernet;
  RoceEnvelope roce;       // Ethernet only
  Lrh lrh;                 // InfiniBand only
  std::optional<Grh> grh;  // always there on Ethernet
};

// traits_of(bth.opcode) says which of the headers after the BTH mean anything.
struct Packet {
  Route route;
  Bth bth;
  Deth deth;
  Reth reth;
  AtomicEth atomic_eth;
  Aeth aeth;
  std::uint64_t atomic_original = 0;  // AtomicAckETH
  std::uint32_t immediate = 0;        // as a big-endian number
  std::uint32_t invalidate_rkey = 0;  // IETH
  Bytes payload;                      // without padding; after parse(), a view into the frame
};

enum class ParseResult {
  kOk,
  kNotRdma,  // Ethernet that is not RoCEv2, such as ARP or TCP
  kTruncated,
  kBadLength,  // a length field or the pad count disagrees with the frame
  kBadVersion,
  kBadIpChecksum,
  kUnknownOpcode,
  // For these two the packet is filled in all the same.
  kBadIcrc,
  kBadVcrc,
};

std::string_view describe(ParseResult result);

// Safe on any bytes. `packet` may be reused from call to call.
ParseResult parse(Bytes frame, LinkLayer link_layer, Packet& packet);

// A frame whose headers are written but whose payload and CRCs are not, so that a whole batch of payloads
// can be copied straight into place in one call.
struct OpenFrame {
  Frame frame;
  MutableBytes payload;
};

// `packet.payload` is ignored. `payload_size` is at most 4,096.
OpenFrame emit_headers(const Packet& packet, std::size_t payload_size);
// Writes the ICRC, and on InfiniBand the VCRC.
void seal(MutableBytes frame, LinkLayer link_layer);
// All three steps.
Frame emit(const Packet& packet);

// The 40 bytes that open a UD receive buffer, given a frame that parsed and has a GRH: the GRH or IPv6
// header itself, or 20 zero bytes and then the IPv4 header.
std::array<std::uint8_t, kGrhSize> received_grh(Bytes frame, const Packet& packet);

}  // namespace cnuas::rdma
