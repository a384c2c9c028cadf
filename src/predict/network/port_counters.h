#pragma once

#include <algorithm>

#include "predict/network/archive.h"

namespace cnuas::predict {

struct PortCounters {
  std::int64_t wire_bytes = 0;       // sent
  std::int64_t delivered_bytes = 0;  // payload that an endpoint accepted in order
  std::int64_t peak_queue_bytes = 0;
  std::int64_t ecn_marks = 0;
  std::int64_t pfc_frames = 0;  // sent
  std::int64_t drops = 0;
  std::int64_t retransmitted_packets = 0;
  std::int64_t trimmed_packets = 0;

  // Adds `times` what was counted between `from` and `to`.
  void add(const PortCounters& to, const PortCounters& from = {0, 0, 0, 0, 0, 0, 0, 0},
           std::int64_t times = 1) {
    for (const auto count : {&PortCounters::wire_bytes, &PortCounters::delivered_bytes,
                             &PortCounters::ecn_marks, &PortCounters::pfc_frames, &PortCounters::drops,
                             &PortCounters::retransmitted_packets, &PortCounters::trimmed_packets})
      this->*count += times * (to.*count - from.*count);
    peak_queue_bytes = std::max(peak_queue_bytes, to.peak_queue_bytes);
  }
  bool operator==(const PortCounters&) const = default;
  void archive(Archive& archive) {
    archive(wire_bytes, delivered_bytes, peak_queue_bytes, ecn_marks, pfc_frames, drops,
            retransmitted_packets, trimmed_packets);
  }
};

}  // namespace cnuas::predict
