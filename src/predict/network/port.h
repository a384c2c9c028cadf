// The state of ports and nodes. What every packet touches fills one cache line of `Port` and one of `Queue`,
// and the rest is kept apart.
#pragma once

#include <algorithm>

#include "predict/network/mailbox.h"
#include "predict/network/port_counters.h"
#include "predict/network/switch_rules.h"
#include "predict/network/transport/trimming.h"

namespace cnuas::predict {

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
  static constexpr PortIndex kRemote = 0xFFFF;

  BitRate rate;
  Nanos delay = 0;
  PortIndex node = 0;        // its place among the station's
  PortIndex peer = kRemote;  // the far end, if that is in the same station
  bool queue_ignores_pause = false;
  bool wakes_on_time = false;  // for a paced flow, which SimAI's NIC does not always
  bool reports_load = false;   // for HPCC
  BufferRule buffer;
  MarkingRule marking;
  TrimmingRule trimming;
  Fraction loss;

  auto operator<=>(const PortDesign&) const = default;
};

// One end of a link.
//
// A port that only forwards one class needs no events: each packet leaves when it has arrived and the one
// before it has left, so the port can be served late, and many packets at a time. Any other port has a choice
// to make whenever it comes free, and is served `stepwise`.
struct alignas(64) Port {
  Nanos busy_until = 0;
  Pace pace;
  Inbox* peer_inbox = nullptr;
  std::int64_t wire_bytes = 0;  // in place of the one in `counters`
  Nanos look_at = kNoTime;      // when it comes free, if it is stepwise and may have more to do then
  Nanos timer_at = kNoTime;     // the earlier of `wake_at` and `timeout_at`
  std::uint32_t delay = 0;
  Hop peer_hop = 0;
  bool stepwise = false;
  bool has_flows = false;
};

struct PortDetails : PortDesign {
  PortId id = 0;
  std::uint64_t seed = 0;
  PortCounters counters;
  Nanos wake_at = kNoTime;
  Nanos timeout_at = kNoTime;    // no flow's deadline is earlier
  std::int64_t before_loss = 0;  // packets that a lossy link will still let in
  std::uint64_t losses = 0;
  std::int64_t reported_bytes = 0;  // sent, if it reports its load
  Nanos headers_until = 0;          // see TrimmingRule
  bool down = false;

  bool lossy() const { return loss != Fraction(); }
};

// One traffic class of one port: the packets that wait to leave by it, and the account of those that came in.
struct alignas(64) Queue {
  Fifo<Packet> packets;
  std::int64_t bytes = 0;
  std::int32_t plain_up_to = 0;  // so many bytes can neither be marked nor be a new peak
  std::int32_t known_peak = 0;   // no more than the port's counter
  std::int64_t kmin_bytes = MarkingRule::kNever;
  std::int64_t held = 0;  // see Account; during a turn, it still has the packets that have left
  std::uint8_t threshold_shift = 0;
  bool near_threshold = false;
  bool stepwise = false;  // as its port
  bool paused = false;    // by the peer
};

// The rest of a queue's Account.
struct Headroom {
  std::int64_t used = 0;
  std::int64_t at_risk = 0;  // bytes of this turn that may prove to need it
  bool pausing = false;
};

// A switch, or the ports that one GPU has in a station.
struct Node {
  Mailbox mailbox;
  NodeId id = 0;
  PortIndex first_port = 0;
  PortIndex ports = 0;
  std::uint32_t faulty_ports = 0;  // down or lossy
  Nanos next_port_event = kNoTime;
  std::int64_t pool_bytes = 0;  // these three are a switch's
  std::int64_t held = 0;
  bool near_threshold = false;

  Nanos next_event() const { return std::min(next_port_event, mailbox.earliest()); }
};

}  // namespace cnuas::predict
