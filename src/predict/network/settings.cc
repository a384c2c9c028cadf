#include "predict/network/settings.h"

#include <algorithm>

namespace cnuas::predict {

std::int64_t bytes_in(Duration time, BitRate rate) {
  return scale(time.count(), rate.bits_per_second(), 8 * kSecond);
}

std::int64_t Transport::packets_until_simai_sees_sent(std::int64_t bytes) const {
  const auto noticed = [](std::uint32_t payload) {
    return payload + kHeaderBytes > 60 && payload + kHeaderBytes < 9000;
  };
  if (bytes > payload_bytes && noticed(payload_bytes)) return 1;
  return noticed(last_payload(bytes)) ? packets_in(bytes) : 0;
}

EcnRamp usual_ramp(BitRate rate) {
  if (rate >= 1600 * kGbps) return {600'000, 2'400'000, 0.2};
  if (rate >= 400 * kGbps) return {800'000, 3'200'000, 0.2};
  if (rate >= 200 * kGbps) return {300'000, 1'200'000, 0.8};
  const std::int64_t kmin = rate >= 100 * kGbps ? 400'000 : rate >= 50 * kGbps ? 200'000 : 100'000;
  return {kmin, 4 * kmin, 0.2};
}

void NetworkSettings::follow_nccl(const NcclSettings& settings, Topology& topology) {
  nccl = settings;
  topology.meshes_are_nvlink = true;
}

std::uint32_t NetworkSettings::largest_payload() const {
  std::uint32_t largest = 0;
  for (const Transport& transport : transports) largest = std::max(largest, transport.payload_bytes);
  return largest;
}

std::uint32_t NetworkSettings::largest_header() const {
  return std::ranges::max(transports, {}, &Transport::header_bytes).header_bytes;
}

std::int64_t NetworkSettings::trimmed_above(BitRate rate) const {
  return std::clamp<std::int64_t>(bytes_in(trimming.queue_time, rate), largest_payload() + largest_header(),
                                  kMaxBufferBytes);
}

std::uint32_t NetworkSettings::traffic_classes() const {
  std::uint8_t highest = 0;
  for (const Transport& transport : transports)
    highest = std::max({highest, transport.traffic_class, transport.ack_class});
  return highest + 1U;
}

std::int64_t NetworkSettings::headroom(const Link& link) const {
  if (const auto given = headroom_by_rate.find(link.rate); given != headroom_by_rate.end())
    return given->second;
  constexpr std::int64_t kShortestFrameBits = 64 * 8;
  const std::int64_t bits_per_second = link.rate.bits_per_second();
  const Duration pause_frame((kShortestFrameBits * kSecond + bits_per_second - 1) / bits_per_second);
  return std::max(simai_headroom(link),
                  bytes_in(2 * link.delay + pause_frame, link.rate) + 2 * largest_payload() - 1);
}

std::int64_t simai_headroom(const Link& link) { return 3 * bytes_in(link.delay, link.rate); }

std::int64_t shared_pool_bytes(const Topology& topology, const std::vector<PortId>& ports,
                               std::int64_t buffer) {
  for (const PortId port : ports) buffer -= simai_headroom(topology.link_of(port)) + kPortReserveBytes;
  return buffer;
}

int threshold_shift(const Topology& topology, BitRate rate) {
  const auto first = std::find_if(topology.links.begin(), topology.links.end(),
                                  [](const Link& link) { return link.a == 0 || link.b == 0; });
  int shift = 3;
  for (; first != topology.links.end() && rate > first->rate && shift > 0; rate = rate / 2) --shift;
  return shift;
}

}  // namespace cnuas::predict
