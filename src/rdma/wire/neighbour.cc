#include "rdma/wire/neighbour.h"

#include <netinet/icmp6.h>
#include <netinet/in.h>

#include <algorithm>

#include "base/internet_checksum.h"
#include "rdma/wire/ethernet.h"

namespace cnuas::rdma {
namespace {

using Kind = NeighbourMessage::Kind;

constexpr std::size_t kSmallestFrame = 60;
constexpr std::size_t kArpSize = 28;
// Ethernet hardware, the IPv4 protocol, and the sizes of their addresses.
constexpr std::uint64_t kArpForIpv4 = 0x0001'0800'0604;
constexpr std::uint16_t kArpRequest = 1;
constexpr std::uint16_t kArpReply = 2;

constexpr std::size_t kIpv6Size = 40;
constexpr std::size_t kDiscoverySize = 24;  // without options
constexpr std::size_t kOptionUnit = 8;
constexpr std::uint8_t kOnLinkHopLimit = 255;  // proves that no router passed the message on
constexpr std::uint8_t kSolicitedAndOverride = 0x60;

MacAddress mac_at(const std::uint8_t* from) {
  MacAddress mac;
  std::copy_n(from, mac.bytes.size(), mac.bytes.begin());
  return mac;
}

std::optional<NeighbourMessage> parse_arp(Bytes arp) {
  if (arp.size() < kArpSize || load_big_endian<std::uint64_t, 6>(&arp[0]) != kArpForIpv4) return {};
  const auto operation = load_big_endian<std::uint16_t>(&arp[6]);
  if (operation != kArpRequest && operation != kArpReply) return {};
  return NeighbourMessage{.kind = operation == kArpRequest ? Kind::kQuestion : Kind::kAnswer,
                          .sender_mac = mac_at(&arp[8]),
                          .sender = Gid::from_ipv4(load_big_endian<std::uint32_t>(&arp[14])),
                          .target_mac = operation == kArpRequest ? MacAddress{} : mac_at(&arp[18]),
                          .target = Gid::from_ipv4(load_big_endian<std::uint32_t>(&arp[24]))};
}

// The pseudo-header's addresses lie directly before the message, so one pass covers both.
std::uint16_t icmp_checksum(Bytes ip) {
  return internet_checksum(ip.subspan(8), ip.size() - kIpv6Size + IPPROTO_ICMPV6);
}

std::uint8_t address_option_of(Kind kind) {
  return kind == Kind::kQuestion ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR;
}

// The checks are those of RFC 4861, 7.1.
std::optional<NeighbourMessage> parse_discovery(const EthernetHeader& ethernet, Bytes ip) {
  if (ip.size() < kIpv6Size || ip[0] >> 4 != 6 || ip[6] != IPPROTO_ICMPV6 || ip[7] != kOnLinkHopLimit) {
    return {};
  }
  const auto size = load_big_endian<std::size_t, 2>(&ip[4]);
  if (size < kDiscoverySize || size % kOptionUnit != 0 || size > ip.size() - kIpv6Size) return {};
  const Bytes icmp = ip.subspan(kIpv6Size, size);
  const bool question = icmp[0] == ND_NEIGHBOR_SOLICIT;
  if ((!question && icmp[0] != ND_NEIGHBOR_ADVERT) || icmp[1] != 0) return {};
  if (icmp_checksum(ip.first(kIpv6Size + size)) != 0) return {};

  const Gid subject = Gid::from_bytes(&icmp[8]);
  NeighbourMessage message{.kind = question ? Kind::kQuestion : Kind::kAnswer,
                           .sender_mac = ethernet.source,
                           .sender = question ? Gid::from_bytes(&ip[8]) : subject,
                           .target_mac = question ? MacAddress{} : ethernet.destination,
                           .target = question ? subject : Gid::from_bytes(&ip[24])};
  if (subject.is_multicast() || message.sender.is_ipv4() || message.target.is_ipv4()) return {};
  for (Bytes options = icmp.subspan(kDiscoverySize); !options.empty();) {
    const std::size_t option_size = options[1] * kOptionUnit;
    if (option_size == 0 || option_size > options.size()) return {};
    if (options[0] == address_option_of(message.kind)) message.sender_mac = mac_at(&options[2]);
    options = options.subspan(option_size);
  }
  return message;
}

Frame zeroed_frame(std::size_t size) {
  Frame frame(size);
  std::fill_n(frame.bytes().begin(), size, 0);
  return frame;
}

Frame emit_arp(const NeighbourMessage& message) {
  const bool question = message.kind == Kind::kQuestion;
  Frame frame = zeroed_frame(kSmallestFrame);
  const EthernetHeader ethernet{
      question ? kBroadcastMac : message.target_mac, message.sender_mac, {}, EtherType::kArp};
  std::uint8_t* arp = ethernet.emit(frame.bytes().data());
  store_big_endian<6>(arp, kArpForIpv4);
  store_big_endian<2>(arp + 6, question ? kArpRequest : kArpReply);
  std::ranges::copy(message.sender_mac.bytes, arp + 8);
  store_big_endian<4>(arp + 14, message.sender.ipv4());
  if (!question) std::ranges::copy(message.target_mac.bytes, arp + 18);
  store_big_endian<4>(arp + 24, message.target.ipv4());
  return frame;
}

Gid solicited_node_group(const Gid& address) {
  return Gid::from_parts(0xFF02'0000'0000'0000,
                         0x1'FF00'0000 | load_big_endian<std::uint64_t, 3>(&address.bytes[13]));
}

Frame emit_discovery(const NeighbourMessage& message) {
  constexpr std::size_t kSize = kDiscoverySize + kOptionUnit;
  const bool question = message.kind == Kind::kQuestion;
  const Gid destination = question ? solicited_node_group(message.target) : message.target;
  const EthernetHeader ethernet{question ? multicast_mac_of(destination) : message.target_mac,
                                message.sender_mac,
                                {},
                                EtherType::kIpv6};
  Frame frame = zeroed_frame(ethernet.size() + kIpv6Size + kSize);
  std::uint8_t* ip = ethernet.emit(frame.bytes().data());
  ip[0] = 6 << 4;
  store_big_endian<2>(ip + 4, kSize);
  ip[6] = IPPROTO_ICMPV6;
  ip[7] = kOnLinkHopLimit;
  std::ranges::copy(message.sender.bytes, ip + 8);
  std::ranges::copy(destination.bytes, ip + 24);

  std::uint8_t* icmp = ip + kIpv6Size;
  icmp[0] = question ? ND_NEIGHBOR_SOLICIT : ND_NEIGHBOR_ADVERT;
  icmp[4] = question ? 0 : kSolicitedAndOverride;
  std::ranges::copy((question ? message.target : message.sender).bytes, icmp + 8);
  icmp[kDiscoverySize] = address_option_of(message.kind);
  icmp[kDiscoverySize + 1] = 1;
  std::ranges::copy(message.sender_mac.bytes, icmp + kDiscoverySize + 2);
  store_big_endian<2>(icmp + 2, icmp_checksum({ip, kIpv6Size + kSize}));
  return frame;
}

}  // namespace

std::optional<NeighbourMessage> parse_neighbour_message(Bytes frame) {
  EthernetHeader ethernet;
  if (!ethernet.parse(frame)) return {};
  const Bytes rest = frame.subspan(ethernet.size());
  if (ethernet.type == EtherType::kArp) return parse_arp(rest);
  if (ethernet.type == EtherType::kIpv6) return parse_discovery(ethernet, rest);
  return {};
}

Frame emit(const NeighbourMessage& message) {
  return message.target.is_ipv4() ? emit_arp(message) : emit_discovery(message);
}

}  // namespace cnuas::rdma
