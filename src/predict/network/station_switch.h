// A station's switches: the shared buffer, PFC and ECN. Only station.cc includes this, so that the whole
// path of a packet is compiled as one piece.
#pragma once

#include "predict/network/station.h"

namespace cnuas::predict {

inline std::int64_t shared_use(const Port& port) {
  return std::max<std::int64_t>(0, port.ingress_bytes - kPortReserveBytes);
}

inline void Station::forward(Port& in, Port& out, const Packet& packet) {
  // A packet that leaves at once and is far below the threshold would be charged and released to no effect.
  if (is_free(out) && !out.paused && !in.pausing && in.headroom_used == 0 &&
      in.ingress_bytes + packet.bytes < (free_bytes_[in.buffer] - packet.bytes) >> in.threshold_shift) {
    transmit(out, packet);
  } else if (admit(in, packet.bytes)) {
    enqueue(out, packet, in.index);
  }
}

inline bool Station::admit(Port& in, std::int64_t bytes) {
  const std::int64_t threshold = free_bytes_[in.buffer] >> in.threshold_shift;
  if (shared_use(in) + bytes > threshold && in.headroom_used + bytes > in.headroom_bytes) [[unlikely]] {
    if (!in.pauses_in_place_of_dropping) {
      ++in.counters.drops;
      ++irregularities_;
      return false;
    }
    if (!in.pausing) set_pausing(in, true);
  }
  if (in.ingress_bytes + bytes - kPortReserveBytes > threshold) [[unlikely]] {
    in.headroom_used += bytes;
  } else {
    set_ingress_bytes(in, in.ingress_bytes + bytes);
  }
  const bool full = in.headroom_used > 0 || shared_use(in) >= free_bytes_[in.buffer] >> in.threshold_shift;
  if (full && in.sends_pfc && !in.pausing) [[unlikely]]
    set_pausing(in, true);
  return true;
}

inline void Station::release(Port& in, std::int64_t bytes) {
  const std::int64_t from_headroom = std::min(bytes, in.headroom_used);
  in.headroom_used -= from_headroom;
  set_ingress_bytes(in, in.ingress_bytes - (bytes - from_headroom));
  if (in.pausing && in.headroom_used == 0) [[unlikely]] {
    const std::int64_t threshold = free_bytes_[in.buffer] >> in.threshold_shift;
    if (shared_use(in) == 0 || shared_use(in) + kResumeOffsetBytes <= threshold) set_pausing(in, false);
  }
}

inline void Station::set_ingress_bytes(Port& in, std::int64_t bytes) {
  const std::int64_t before = shared_use(in);
  in.ingress_bytes = bytes;
  free_bytes_[in.buffer] -= shared_use(in) - before;
}

[[gnu::noinline]] inline void Station::set_pausing(Port& in, bool pausing) {
  in.pausing = pausing;
  ++in.frames_waiting;
  offer(in);
}

// Called as a packet leaves a queue that still holds more than Kmin.
[[gnu::noinline]] inline bool Station::marks(Port& out) {
  ++irregularities_;
  if (out.queue_bytes <= out.kmax_bytes) {
    const auto depth = static_cast<double>(out.queue_bytes - out.kmin_bytes);
    if (!out.random.chance(out.pmax * depth / static_cast<double>(out.kmax_bytes - out.kmin_bytes)))
      return false;
  }
  ++out.counters.ecn_marks;
  return true;
}

}  // namespace cnuas::predict
