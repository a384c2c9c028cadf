// Ultra Ethernet's packet trimming. A packet that finds its queue full loses its payload, and its header goes
// on in a higher class, so that the sender hears of the loss within a round trip.
#pragma once

#include <algorithm>

#include "predict/network/chance.h"
#include "predict/network/packet.h"

namespace cnuas::predict {

struct TrimmingRule {
  static constexpr std::uint16_t kTrimmedBytes = 64;

  std::int64_t queue_bytes = 0;  // 0 for a port that does not trim
  Nanos queue_time = 0;          // that it takes to send as much
  std::uint8_t header_class = 0;

  // Simulated senders run in step, so with a sharp limit the same one would get every place that comes free.
  // The limit is therefore drawn for each packet, within this much of `queue_bytes`.
  constexpr std::int64_t leeway(std::int64_t bytes) const {
    constexpr std::int64_t kPackets = 4;
    return std::min({kPackets * bytes, queue_bytes / 4, queue_bytes - bytes});
  }
  constexpr bool may_trim(std::int64_t queued, std::int64_t bytes) const {
    return queued + bytes > queue_bytes - leeway(bytes);
  }
  constexpr bool trims(std::int64_t queued, std::int64_t bytes, std::uint64_t random) const {
    return may_trim(queued - static_cast<std::int64_t>(Fraction::drawn(random).of(2 * leeway(bytes))), bytes);
  }
  void trim(Packet& packet) const {
    packet.bytes = kTrimmedBytes;
    packet.flags |= Packet::kTrimmed;
    packet.traffic_class = header_class & kMaxTrafficClass;
  }
  // Headers get half of a link, and the rest are dropped. Otherwise a wide incast would fill the link with
  // them, and no data would ever pass. `used_until` is the port's state.
  constexpr bool admits_header(Nanos& used_until, Nanos now, Nanos time_for_header) const {
    if (used_until > now + 2 * queue_time) return false;
    used_until = std::max(used_until, now) + 2 * time_for_header;
    return true;
  }

  auto operator<=>(const TrimmingRule&) const = default;
};

}  // namespace cnuas::predict
