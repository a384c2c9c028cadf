#include "rdma/wire/congestion.h"

#include <algorithm>

#include "base/internet_checksum.h"
#include "rdma/wire/ethernet.h"

namespace cnuas::rdma {
namespace {

constexpr MacAddress kPauseAddress{{0x01, 0x80, 0xC2, 0x00, 0x00, 0x01}};
constexpr auto kMacControl = static_cast<EtherType>(0x8808);
constexpr std::uint16_t kPfcOpcode = 0x0101;
constexpr std::size_t kPauseBodySize = 4 + 2 * kPriorities;
constexpr std::size_t kShortestFrame = 60;
constexpr std::size_t kShortestIpHeader = 20;

std::optional<std::uint8_t> traffic_class_of(const EthernetHeader& header, Bytes frame) {
  const Bytes ip = frame.subspan(header.size());
  if (ip.size() < kShortestIpHeader) return std::nullopt;
  if (header.type == EtherType::kIpv4) return ip[1];
  if (header.type == EtherType::kIpv6) return static_cast<std::uint8_t>(ip[0] << 4 | ip[1] >> 4);
  return std::nullopt;
}

}  // namespace

unsigned priority_of(Bytes frame) {
  EthernetHeader header;
  if (!header.parse(frame)) return 0;
  const unsigned tagged = header.vlan_tag.value_or(0) >> 13;
  return tagged != 0 ? tagged : priority_of_class(traffic_class_of(header, frame).value_or(0));
}

bool mark_congestion(MutableBytes frame) {
  EthernetHeader header;
  if (!header.parse(frame) || (traffic_class_of(header, frame).value_or(0) & kEcnMask) == 0) return false;
  const MutableBytes ip = frame.subspan(header.size());
  if (header.type == EtherType::kIpv6) {
    ip[1] |= kCongestionExperienced << 4;
    return true;
  }
  // By the difference (RFC 1624), so that a header which was damaged stays so.
  const auto complement_at = [&](std::size_t at) {
    return 0xFFFFU - load_big_endian<std::uint16_t>(&ip[at]);
  };
  const std::uint64_t without_old_word = complement_at(10) + complement_at(0);
  ip[1] |= kCongestionExperienced;
  store_big_endian<2>(&ip[10],
                      internet_checksum({}, without_old_word + load_big_endian<std::uint16_t>(&ip[0])));
  return true;
}

std::optional<PauseRequest> parse_pause(Bytes frame) {
  EthernetHeader header;
  if (!header.parse(frame) || header.type != kMacControl || header.destination != kPauseAddress)
    return std::nullopt;
  const Bytes body = frame.subspan(header.size());
  if (body.size() < kPauseBodySize || load_big_endian<std::uint16_t>(&body[0]) != kPfcOpcode)
    return std::nullopt;
  PauseRequest request{.priorities = body[3]};
  for (unsigned priority = 0; priority < kPriorities; ++priority)
    request.quanta[priority] = load_big_endian<std::uint16_t>(&body[4 + 2 * priority]);
  return request;
}

Frame emit_pause(const MacAddress& source, const PauseRequest& request) {
  Frame frame(kShortestFrame);
  std::ranges::fill(frame.bytes(), 0);
  std::uint8_t* body =
      EthernetHeader{kPauseAddress, source, std::nullopt, kMacControl}.emit(frame.bytes().data());
  store_big_endian<2>(body, kPfcOpcode);
  body[3] = request.priorities;
  for (unsigned priority = 0; priority < kPriorities; ++priority)
    store_big_endian<2>(body + 4 + 2 * priority, request.quanta[priority]);
  return frame;
}

}  // namespace cnuas::rdma
