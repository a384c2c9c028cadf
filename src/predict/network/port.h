#pragma once

#include <algorithm>

#include "base/random.h"
#include "predict/network/fifo.h"
#include "predict/network/flow.h"

namespace cnuas::predict {

struct Packet {
  enum class Kind : std::uint8_t { kData, kAck, kNack, kPause, kResume };
  static constexpr std::uint8_t kCongested = 1;  // an ECN mark on data, and its echo on an ACK or NACK
  static constexpr std::uint8_t kNeedsNoAck = 2;

  FlowId flow = 0;
  std::uint32_t sequence = 0;
  Route route;
  std::uint16_t bytes = 0;
  Kind kind = Kind::kData;
  std::uint8_t flags = 0;

  // Field by field. A plain copy is one wide load, which stalls until a narrow store just before it, such as
  // to the route, has reached the cache.
  void copy_from(const Packet& other) {
    flow = other.flow;
    sequence = other.sequence;
    route = other.route;
    bytes = other.bytes;
    kind = other.kind;
    flags = other.flags;
  }
  bool is_pfc() const { return kind >= Kind::kPause; }
  void archive(Archive& archive) { archive(flow, sequence, route, bytes, kind, flags); }
};

struct Arrival {
  Packet packet;
  Nanos time = 0;

  void archive(Archive& archive) { archive(packet, time); }
};

struct QueuedPacket {
  Packet packet;
  PortIndex ingress = kDeliver;  // the port that its bytes are charged to; kDeliver for an endpoint's own ACK

  void archive(Archive& archive) { archive(packet, ingress); }
};

struct PortCounters {
  std::int64_t wire_bytes = 0;       // sent
  std::int64_t delivered_bytes = 0;  // payload that an endpoint accepted in order
  std::int64_t peak_queue_bytes = 0;
  std::int64_t ecn_marks = 0;
  std::int64_t pfc_frames = 0;  // sent
  std::int64_t drops = 0;
  std::int64_t retransmitted_packets = 0;

  // Adds `times` what was counted between `from` and `to`.
  void add(const PortCounters& to, const PortCounters& from = {0, 0, 0, 0, 0, 0, 0}, std::int64_t times = 1) {
    for (const auto count :
         {&PortCounters::wire_bytes, &PortCounters::delivered_bytes, &PortCounters::ecn_marks,
          &PortCounters::pfc_frames, &PortCounters::drops, &PortCounters::retransmitted_packets})
      this->*count += times * (to.*count - from.*count);
    peak_queue_bytes = std::max(peak_queue_bytes, to.peak_queue_bytes);
  }
  bool operator==(const PortCounters&) const = default;
  void archive(Archive& archive) {
    archive(wire_bytes, delivered_bytes, peak_queue_bytes, ecn_marks, pfc_frames, drops,
            retransmitted_packets);
  }
};

// time_to_send without the division. With 64 bits of fraction the result is the same for every rate and size.
class Pace {
 public:
  explicit Pace(BitRate rate = kMaxRate)
      : whole_(8 * kSecond / rate.bits_per_second()),
        fraction_(static_cast<std::uint64_t>(
                      (static_cast<__uint128_t>(8 * kSecond % rate.bits_per_second()) << 64) /
                      rate.bits_per_second()) +
                  1) {}

  Nanos time_for(std::uint16_t bytes) const {
    return whole_ * bytes + static_cast<Nanos>(static_cast<__uint128_t>(fraction_) * bytes >> 64);
  }

 private:
  Nanos whole_;  // per byte
  std::uint64_t fraction_;
};

// What a port is. Two stations whose ports and buffers are equal behave alike.
struct PortDesign {
  static constexpr std::int64_t kNeverMarks = std::numeric_limits<std::int64_t>::max();

  BitRate rate;
  Nanos delay = 0;
  PortIndex index = 0;
  PortIndex peer = 0;        // the far end's index in its own station
  std::uint16_t buffer = 0;  // which of the station's switches it belongs to, if any
  std::uint8_t threshold_shift = 0;
  bool peer_is_remote = false;
  bool sends_pfc = false;
  // NVLink loses nothing. Where SimAI's NVSwitch would drop, and no sooner, this one holds its peer back.
  bool pauses_in_place_of_dropping = false;
  bool queue_ignores_pause = false;
  bool wakes_on_time = false;  // for a paced flow, which SimAI's NIC does not always
  std::int64_t kmin_bytes = kNeverMarks;
  std::int64_t kmax_bytes = kNeverMarks;
  double pmax = 0;
  double loss = 0;
  std::int64_t headroom_bytes = 0;

  auto operator<=>(const PortDesign&) const = default;
};

// One end of a link, on a switch or a NIC. An NVSwitch's ports are both: they forward, and have flows for
// NVLS.
struct alignas(64) Port : PortDesign {
  std::uint32_t peer_station = 0;
  PortId id = 0;
  Pace pace;

  Nanos busy_until = 0;
  bool free_event_pending = false;
  bool paused = false;   // by the peer
  bool pausing = false;  // the peer
  bool faulty = false;   // down or lossy
  bool down = false;
  bool last_frame_was_pause = false;
  std::uint32_t frames_waiting = 0;  // pauses and resumes alternate, so a count describes them
  std::uint32_t last_served = 0;     // a position in `flows`
  std::int64_t queue_bytes = 0;
  std::int64_t ingress_bytes = 0;
  std::int64_t headroom_used = 0;
  Fifo<Arrival> arriving;  // on the wire towards this port
  Fifo<QueuedPacket> queue;
  std::vector<FlowId> flows;  // in the order of their starts
  // A copy of each one's `next_allowed`, or 0 once it is over, so that a scan need not fetch those that wait.
  std::vector<Nanos> allowed_at;
  PortCounters counters;
  Nanos wake_at = kNoTime;
  Nanos timeout_at = kNoTime;
  RandomStream random{0};

  void archive(Archive& archive) {
    std::uint64_t random_state = random.state();
    archive(busy_until, free_event_pending, paused, pausing, faulty, down, last_frame_was_pause,
            frames_waiting, last_served, queue_bytes, ingress_bytes, headroom_used, arriving, queue, flows,
            counters, wake_at, timeout_at, random_state);
    random = RandomStream(random_state);
  }
};

}  // namespace cnuas::predict
