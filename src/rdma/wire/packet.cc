#include "rdma/wire/packet.h"

#include <endian.h>
#include <netinet/in.h>

#include <algorithm>

#include "base/error.h"
#include "base/internet_checksum.h"
#include "rdma/wire/ethernet.h"
#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma {
namespace {

constexpr std::size_t kIpv4Size = 20;
constexpr std::size_t kUdpSize = 8;
constexpr std::size_t kMaxPayload = 4096;
constexpr std::uint8_t kBthFollowsGrh = 0x1B;
constexpr std::uint16_t kDontFragment = 0x4000;

// These two walk over bytes whose length has been checked already.
class Reader {
 public:
  explicit Reader(const std::uint8_t* next) : next_(next) {}
  template <std::size_t Width, typename Field>
  void take(Field& field) {
    field = load_big_endian<Field, Width>(next_);
    next_ += Width;
  }

 private:
  const std::uint8_t* next_;
};

class Writer {
 public:
  explicit Writer(std::uint8_t* next) : next_(next) {}
  template <std::size_t Width>
  void put(std::uint64_t value) {
    store_big_endian<Width>(next_, value);
    next_ += Width;
  }
  void put(const Gid& gid) { next_ = std::copy(gid.bytes.begin(), gid.bytes.end(), next_); }
  std::uint8_t* position() const { return next_; }

 private:
  std::uint8_t* next_;
};

std::size_t transport_header_size(const OpcodeTraits& has) {
  return kBthSize + 8 * has.deth + 16 * has.reth + 28 * has.atomic_eth + 4 * has.aeth +
         8 * has.atomic_ack_eth + 4 * has.immediate + 4 * has.ieth;
}

// The header with which the ICRC's input starts.
enum class Outermost { kLrh, kGrh, kIpv4, kIpv6 };

// `covered` runs from that header to just before the ICRC, and holds a whole BTH. The fields that may change
// on the way count as ones, so the start is hashed from a copy; a small packet then takes a single call.
std::uint32_t icrc_of(Bytes covered, Outermost outermost) {
  constexpr std::uint32_t kAfterMaskedLrh = 0x2144'DF1C;  // the CRC of eight bytes of ones
  constexpr std::size_t kCopiedOfLarge = 64;
  std::uint8_t copy[192];
  std::size_t copied = kCopiedOfLarge;
  if (covered.size() <= sizeof copy) {
    copied = covered.size();
    std::memcpy(copy, covered.data(), copied);
  } else {
    std::memcpy(copy, covered.data(), kCopiedOfLarge);
  }

  std::size_t bth = 0;
  if (outermost == Outermost::kLrh) {
    copy[0] |= 0xF0;  // the lane
    bth = kLrhSize;
  } else if (outermost == Outermost::kIpv4) {
    copy[1] = copy[8] = copy[10] = copy[11] = 0xFF;  // TOS, TTL and checksum
    bth = kIpv4Size + kUdpSize;
  } else {
    copy[0] |= 0x0F;
    copy[1] = copy[2] = copy[3] = copy[7] = 0xFF;  // traffic class, flow label and hop limit
    bth = outermost == Outermost::kIpv6 ? kGrhSize + kUdpSize : kGrhSize;
  }
  if (outermost >= Outermost::kIpv4) copy[bth - 2] = copy[bth - 1] = 0xFF;  // the UDP checksum
  copy[bth + 4] = 0xFF;                                                     // FECN and BECN

  const std::uint32_t crc = crc32({copy, copied}, outermost == Outermost::kLrh ? 0 : kAfterMaskedLrh);
  return copied == covered.size() ? crc : crc32(covered.subspan(copied), crc);
}

// `packet` runs from the outermost header through the ICRC.
bool icrc_matches(Bytes packet, Outermost outermost) {
  std::uint32_t stored = 0;
  std::memcpy(&stored, packet.last(kIcrcSize).data(), kIcrcSize);
  return icrc_of(packet.first(packet.size() - kIcrcSize), outermost) == le32toh(stored);
}

void write_icrc(MutableBytes packet, Outermost outermost) {
  const std::uint32_t icrc = htole32(icrc_of(packet.first(packet.size() - kIcrcSize), outermost));
  std::memcpy(packet.last(kIcrcSize).data(), &icrc, kIcrcSize);
}

// `bytes` runs from the BTH through the ICRC.
ParseResult parse_transport(Bytes bytes, Packet& packet) {
  if (bytes.size() < kBthSize + kIcrcSize) return ParseResult::kTruncated;
  if ((bytes[1] & 0x0F) != 0) return ParseResult::kBadVersion;
  packet.bth = {.opcode = {bytes[0]},
                .solicited = (bytes[1] & 0x80) != 0,
                .migration_request = (bytes[1] & 0x40) != 0,
                .forward_congestion = (bytes[4] & 0x80) != 0,
                .backward_congestion = (bytes[4] & 0x40) != 0,
                .ack_request = (bytes[8] & 0x80) != 0,
                .pkey = load_big_endian<std::uint16_t>(&bytes[2]),
                .destination_qp = load_big_endian<std::uint32_t>(&bytes[4]) & 0xFF'FFFF,
                .psn = Psn(load_big_endian<std::uint32_t>(&bytes[8]))};
  const OpcodeTraits& has = traits_of(packet.bth.opcode);
  if (has.kind == MessageKind::kUnknown) return ParseResult::kUnknownOpcode;

  const std::size_t headers = transport_header_size(has);
  if (bytes.size() < headers + kIcrcSize) return ParseResult::kTruncated;
  const std::size_t padded = bytes.size() - headers - kIcrcSize;
  const std::size_t padding = bytes[1] >> 4 & 3;
  if (padded % 4 != 0 || padding > padded || padded > (has.payload ? kMaxPayload : 0)) {
    return ParseResult::kBadLength;
  }
  packet.payload = bytes.subspan(headers, padded - padding);

  Reader reader(&bytes[kBthSize]);
  if (has.deth) {
    reader.take<4>(packet.deth.qkey);
    reader.take<4>(packet.deth.source_qp);
    packet.deth.source_qp &= 0xFF'FFFF;
  }
  if (has.reth) {
    reader.take<8>(packet.reth.address);
    reader.take<4>(packet.reth.rkey);
    reader.take<4>(packet.reth.length);
  }
  if (has.atomic_eth) {
    reader.take<8>(packet.atomic_eth.address);
    reader.take<4>(packet.atomic_eth.rkey);
    reader.take<8>(packet.atomic_eth.swap_or_add);
    reader.take<8>(packet.atomic_eth.compare);
  }
  if (has.aeth) {
    reader.take<1>(packet.aeth.syndrome);
    reader.take<3>(packet.aeth.msn);
  }
  if (has.atomic_ack_eth) reader.take<8>(packet.atomic_original);
  if (has.immediate) reader.take<4>(packet.immediate);
  if (has.ieth) reader.take<4>(packet.invalidate_rkey);
  return ParseResult::kOk;
}

void emit_transport(Writer& writer, const Packet& packet, const OpcodeTraits& has, std::size_t padding) {
  const Bth& bth = packet.bth;
  writer.put<1>(bth.opcode.raw);
  writer.put<1>(bth.solicited << 7 | bth.migration_request << 6 | padding << 4);
  writer.put<2>(bth.pkey);
  writer.put<1>(bth.forward_congestion << 7 | bth.backward_congestion << 6);
  writer.put<3>(bth.destination_qp);
  writer.put<4>(std::uint32_t{bth.ack_request} << 31 | bth.psn.raw());
  if (has.deth) {
    writer.put<4>(packet.deth.qkey);
    writer.put<4>(packet.deth.source_qp & 0xFF'FFFF);
  }
  if (has.reth) {
    writer.put<8>(packet.reth.address);
    writer.put<4>(packet.reth.rkey);
    writer.put<4>(packet.reth.length);
  }
  if (has.atomic_eth) {
    writer.put<8>(packet.atomic_eth.address);
    writer.put<4>(packet.atomic_eth.rkey);
    writer.put<8>(packet.atomic_eth.swap_or_add);
    writer.put<8>(packet.atomic_eth.compare);
  }
  if (has.aeth) {
    writer.put<1>(packet.aeth.syndrome);
    writer.put<3>(packet.aeth.msn);
  }
  if (has.atomic_ack_eth) writer.put<8>(packet.atomic_original);
  if (has.immediate) writer.put<4>(packet.immediate);
  if (has.ieth) writer.put<4>(packet.invalidate_rkey);
}

// The GRH and the IPv6 header are laid out alike.
Grh grh_at(const std::uint8_t* header) {
  const auto first_word = load_big_endian<std::uint32_t>(header);
  return {.source = Gid::from_bytes(header + 8),
          .destination = Gid::from_bytes(header + 24),
          .flow_label = first_word & 0xF'FFFF,
          .traffic_class = static_cast<std::uint8_t>(first_word >> 20),
          .hop_limit = header[7]};
}

void emit_grh(Writer& writer, const Grh& grh, std::size_t following, std::uint8_t next_header) {
  writer.put<4>(6U << 28 | std::uint32_t{grh.traffic_class} << 20 | (grh.flow_label & 0xF'FFFF));
  writer.put<2>(following);
  writer.put<1>(next_header);
  writer.put<1>(grh.hop_limit);
  writer.put(grh.source);
  writer.put(grh.destination);
}

void emit_ipv4(Writer& writer, const Grh& grh, const RoceEnvelope& roce, std::size_t following) {
  const std::uint32_t words[] = {
      static_cast<std::uint32_t>(0x45 << 24 | grh.traffic_class << 16 | (kIpv4Size + following)),
      std::uint32_t{roce.ipv4_id} << 16 | (roce.dont_fragment ? kDontFragment : 0U),
      std::uint32_t{grh.hop_limit} << 24 | IPPROTO_UDP << 16, grh.source.ipv4(), grh.destination.ipv4()};
  std::uint8_t* const checksum = writer.position() + 10;
  std::uint64_t sum = 0;
  for (const std::uint32_t word : words) {
    writer.put<4>(word);
    sum += word;
  }
  store_big_endian<2>(checksum, internet_checksum({}, sum));
}

ParseResult parse_roce(Bytes frame, Packet& packet) {
  EthernetHeader ethernet;
  if (!ethernet.parse(frame)) return ParseResult::kTruncated;
  const bool ipv4 = ethernet.type == EtherType::kIpv4;
  if (!ipv4 && ethernet.type != EtherType::kIpv6) return ParseResult::kNotRdma;

  Bytes ip = frame.subspan(ethernet.size());
  const std::size_t ip_size = ipv4 ? kIpv4Size : kGrhSize;
  if (ip.size() < ip_size) return ParseResult::kTruncated;
  if (ip[0] >> 4 != (ipv4 ? 4 : 6)) return ParseResult::kBadVersion;
  if (ip[ipv4 ? 9 : 6] != IPPROTO_UDP) return ParseResult::kNotRdma;
  // RoCEv2 has neither IP options nor fragments.
  const auto fragment = load_big_endian<std::uint16_t>(&ip[6]);
  if (ipv4 && (ip[0] != 0x45 || (fragment & ~kDontFragment) != 0)) return ParseResult::kNotRdma;
  if (ip.size() < ip_size + kUdpSize) return ParseResult::kTruncated;
  const std::uint8_t* udp = &ip[ip_size];
  if (load_big_endian<std::uint16_t>(udp + 2) != kRoceUdpPort) return ParseResult::kNotRdma;

  if (ipv4 && internet_checksum(ip.first(kIpv4Size)) != 0) return ParseResult::kBadIpChecksum;
  const std::size_t length =
      ipv4 ? load_big_endian<std::size_t, 2>(&ip[2]) : kGrhSize + load_big_endian<std::size_t, 2>(&ip[4]);
  if (length > ip.size()) return ParseResult::kTruncated;
  if (length < ip_size + kUdpSize || load_big_endian<std::size_t, 2>(udp + 4) != length - ip_size) {
    return ParseResult::kBadLength;
  }
  ip = ip.first(length);  // what follows is Ethernet's padding

  Route& route = packet.route;
  route.roce = {.destination = ethernet.destination,
                .source = ethernet.source,
                .vlan_tag = ethernet.vlan_tag,
                .ipv4_id = ipv4 ? load_big_endian<std::uint16_t>(&ip[4]) : std::uint16_t{0},
                .dont_fragment = !ipv4 || fragment != 0,
                .udp_source_port = load_big_endian<std::uint16_t>(udp),
                .udp_checksum = load_big_endian<std::uint16_t>(udp + 6)};
  route.lrh = {};
  if (ipv4) {
    route.grh = {.source = Gid::from_ipv4(load_big_endian<std::uint32_t>(&ip[12])),
                 .destination = Gid::from_ipv4(load_big_endian<std::uint32_t>(&ip[16])),
                 .traffic_class = ip[1],
                 .hop_limit = ip[8]};
  } else {
    route.grh = grh_at(ip.data());
    // Such an address would pass for IPv4 from here on (RFC 4942, 2.2).
    if (route.grh->destination.is_ipv4() || route.grh->source.is_ipv4()) return ParseResult::kBadVersion;
  }
  const ParseResult result = parse_transport(ip.subspan(ip_size + kUdpSize), packet);
  if (result != ParseResult::kOk) return result;
  return icrc_matches(ip, ipv4 ? Outermost::kIpv4 : Outermost::kIpv6) ? result : ParseResult::kBadIcrc;
}

ParseResult parse_native(Bytes frame, Packet& packet) {
  ParseResult result = check_lrh(frame);
  if (result != ParseResult::kOk) return result;
  packet.route.roce = {};
  packet.route.lrh = lrh_of(frame);
  packet.route.grh.reset();

  const bool global = has_grh(frame);
  const Bytes invariant = frame.first(frame.size() - kVcrcSize).subspan(global ? kLrhSize : 0);
  const Bytes transport = invariant.subspan(global ? kGrhSize : kLrhSize);
  if (global) {
    if (invariant[0] >> 4 != 6 || invariant[6] != kBthFollowsGrh) return ParseResult::kBadVersion;
    if (load_big_endian<std::size_t, 2>(&invariant[4]) != transport.size()) return ParseResult::kBadLength;
    packet.route.grh = grh_at(invariant.data());
  }
  result = parse_transport(transport, packet);
  if (result != ParseResult::kOk) return result;
  if (!icrc_matches(invariant, global ? Outermost::kGrh : Outermost::kLrh)) return ParseResult::kBadIcrc;
  return vcrc_matches(frame) ? result : ParseResult::kBadVcrc;
}

// These two make the frame and write all that precedes the BTH. `transport_size` counts through the ICRC.
Writer start_roce(Frame& frame, const Route& route, std::size_t transport_size) {
  CNUAS_CHECK(route.grh.has_value());
  const RoceEnvelope& roce = route.roce;
  const bool ipv4 = route.grh->destination.is_ipv4();
  const EthernetHeader ethernet{roce.destination, roce.source, roce.vlan_tag,
                                ipv4 ? EtherType::kIpv4 : EtherType::kIpv6};
  const std::size_t udp_size = kUdpSize + transport_size;
  frame = Frame(ethernet.size() + (ipv4 ? kIpv4Size : kGrhSize) + udp_size);
  Writer writer(ethernet.emit(frame.bytes().data()));
  if (ipv4) {
    emit_ipv4(writer, *route.grh, roce, udp_size);
  } else {
    emit_grh(writer, *route.grh, udp_size, IPPROTO_UDP);
  }
  writer.put<2>(roce.udp_source_port);
  writer.put<2>(kRoceUdpPort);
  writer.put<2>(udp_size);
  writer.put<2>(roce.udp_checksum);
  return writer;
}

Writer start_native(Frame& frame, const Route& route, std::size_t transport_size) {
  const std::size_t size = kLrhSize + (route.grh ? kGrhSize : 0) + transport_size;
  frame = Frame(size + kVcrcSize);
  Writer writer(frame.bytes().data());
  writer.put<1>(route.lrh.virtual_lane << 4);
  writer.put<1>(route.lrh.service_level << 4 | (route.grh ? 3 : 2));
  writer.put<2>(raw(route.lrh.destination));
  writer.put<2>(size / 4);
  writer.put<2>(raw(route.lrh.source));
  if (route.grh) emit_grh(writer, *route.grh, transport_size, kBthFollowsGrh);
  return writer;
}

}  // namespace

std::string_view describe(ParseResult result) {
  switch (result) {
    case ParseResult::kOk: return "ok";
    case ParseResult::kNotRdma: return "not an RDMA packet";
    case ParseResult::kTruncated: return "shorter than its headers say";
    case ParseResult::kBadLength: return "a length field or the pad count disagrees with the frame";
    case ParseResult::kBadVersion: return "a version or next-header field is wrong";
    case ParseResult::kBadIpChecksum: return "the IPv4 header checksum is wrong";
    case ParseResult::kUnknownOpcode: return "the opcode is unknown";
    case ParseResult::kBadIcrc: return "the ICRC is wrong";
    case ParseResult::kBadVcrc: return "the VCRC is wrong";
  }
  return "";
}

ParseResult parse(Bytes frame, LinkLayer link_layer, Packet& packet) {
  packet.route.link_layer = link_layer;
  return link_layer == LinkLayer::kEthernet ? parse_roce(frame, packet) : parse_native(frame, packet);
}

OpenFrame emit_headers(const Packet& packet, std::size_t payload_size) {
  CNUAS_CHECK(payload_size <= kMaxPayload);
  const OpcodeTraits& has = traits_of(packet.bth.opcode);
  const std::size_t padding = -payload_size % 4;
  const std::size_t transport_size = transport_header_size(has) + payload_size + padding + kIcrcSize;
  OpenFrame open;
  Writer writer = packet.route.link_layer == LinkLayer::kEthernet
                      ? start_roce(open.frame, packet.route, transport_size)
                      : start_native(open.frame, packet.route, transport_size);
  emit_transport(writer, packet, has, padding);
  open.payload = {writer.position(), payload_size};
  std::memset(writer.position() + payload_size, 0, 4);  // the padding, and perhaps some of the ICRC's place
  return open;
}

void seal(MutableBytes frame, LinkLayer link_layer) {
  if (link_layer == LinkLayer::kEthernet) {
    EthernetHeader ethernet;
    CNUAS_CHECK(ethernet.parse(frame));
    write_icrc(frame.subspan(ethernet.size()),
               ethernet.type == EtherType::kIpv4 ? Outermost::kIpv4 : Outermost::kIpv6);
    return;
  }
  const bool global = has_grh(frame);
  write_icrc(frame.first(frame.size() - kVcrcSize).subspan(global ? kLrhSize : 0),
             global ? Outermost::kGrh : Outermost::kLrh);
  write_vcrc(frame);
}

Frame emit(const Packet& packet) {
  OpenFrame open = emit_headers(packet, packet.payload.size());
  std::copy(packet.payload.begin(), packet.payload.end(), open.payload.begin());
  seal(open.frame.bytes(), packet.route.link_layer);
  return std::move(open.frame);
}

std::array<std::uint8_t, kGrhSize> received_grh(Bytes frame, const Packet& packet) {
  const Route& route = packet.route;
  std::size_t offset = kLrhSize;
  std::size_t size = kGrhSize;
  if (route.link_layer == LinkLayer::kEthernet) {
    offset = EthernetHeader{.vlan_tag = route.roce.vlan_tag}.size();
    if (route.grh->destination.is_ipv4()) size = kIpv4Size;
  }
  std::array<std::uint8_t, kGrhSize> grh{};
  std::memcpy(&grh[kGrhSize - size], &frame[offset], size);
  return grh;
}

}  // namespace cnuas::rdma
