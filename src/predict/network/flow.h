// A flow is one message. By SimAI's rules it has a queue pair of its own; under `nccl` the messages of a
// connection share one. Its state is split by who touches it, so that the two
// ends can be simulated on different threads.
#pragma once

#include <span>
#include <vector>

#include "predict/network/dcqcn.h"

namespace cnuas::predict {

using FlowId = std::uint32_t;     // a slot of the FlowTable, used again once the flow is over
using PortIndex = std::uint16_t;  // a port's position in its station

inline constexpr PortIndex kDeliver = 0xFFFF;
inline constexpr std::uint32_t kNoStation = 0xFFFF'FFFF;

// The ports that a packet has still to leave switches by. Three small ones, which is every path of a two-tier
// fabric, fit in the word itself and cost no cache miss. Others are a position in FlowTable::long_routes.
class Route {
 public:
  Route() = default;
  static Route at(std::size_t position) { return Route(kLong | static_cast<std::uint32_t>(position)); }
  static std::optional<Route> packed(std::span<const PortIndex> ports) {
    if (ports.size() > 3) return std::nullopt;
    std::uint32_t word = 0;
    for (std::size_t hop = 0; hop < ports.size(); ++hop) {
      if (ports[hop] >= kPortMask) return std::nullopt;
      word |= (ports[hop] + 1U) << hop * kPortBits;
    }
    return Route(word);
  }

  // Gives kDeliver at the end.
  PortIndex take_next(const std::vector<PortIndex>& long_routes) {
    if (word_ >= kLong) [[unlikely]]
      return long_routes[word_++ - kLong];
    return static_cast<PortIndex>((std::exchange(word_, word_ >> kPortBits) & kPortMask) - 1);
  }

  std::uint32_t word() const { return word_; }
  bool operator==(const Route&) const = default;
  void archive(Archive& archive) { archive(word_); }

 private:
  static constexpr std::uint32_t kLong = 1U << 31;
  static constexpr std::uint32_t kPortBits = 10;
  static constexpr std::uint32_t kPortMask = (1U << kPortBits) - 1;

  explicit Route(std::uint32_t word) : word_(word) {}

  std::uint32_t word_ = 0;
};

struct Message {
  // The sender's own labels, which the network only carries.
  struct Tag {
    std::uint32_t exchange = 0;
    std::uint32_t lane = 0;
    std::uint32_t step = 0;
  };

  NodeId source = 0;
  NodeId destination = 0;
  std::int64_t bytes = 0;
  std::uint16_t transport = 0;
  Tag tag;
  // Only under `nccl`.
  std::uint16_t connection = 0;  // among those from the source to the destination
  BitRate rate_limit;            // of payload, at which the sender has it ready; 0 for none

  void archive(Archive& archive) {
    archive(source, destination, bytes, transport, tag.exchange, tag.lane, tag.step);
    archive.from_version_2(connection, rate_limit);
  }
};

// Where one direction of a flow enters the network, and its way from there.
struct Course {
  std::uint32_t station = kNoStation;
  PortIndex port = 0;
  Route route;

  void archive(Archive& archive) { archive(station, port, route); }
};

// What stays fixed during a flow's life.
struct Flow {
  Message message;
  std::uint64_t serial = 0;  // counts launches
  Nanos start = 0;
  Course data;  // has no station if there is no path, or if Nvlink carries it
  Course acks;
  std::uint32_t entry = 0;  // its number in the episode that it is part of
  std::uint16_t source_port = 0;
  bool crosses_stations = false;
  bool open = false;         // launched and not yet reported as acknowledged
  std::uint8_t holders = 0;  // the slot is free once both the workload and the station are done with it

  void archive(Archive& archive) {
    archive(message, serial, start, data, acks, source_port, crosses_stations, open, holders);
  }
};

// Sequence numbers count packets. The fields that the NIC's scheduler reads come first, in one cache line.
struct alignas(64) Sender {
  enum class State : std::uint8_t { kWaiting, kSending, kFinished, kAbandoned };

  std::uint32_t next = 0;
  std::uint32_t acked = 0;
  std::uint32_t packets = 0;
  std::uint32_t window = 0;  // in packets
  Nanos next_allowed = 0;
  Nanos rate_changes_at = kNoTime;
  BitRate pacing_rate;
  Route route;
  std::uint32_t sent_after = 0;  // the count of packets that makes it "sent"; 0 once it is
  std::uint32_t furthest = 0;    // the highest value that `next` has had
  std::uint16_t full_bytes = 0;  // on the wire
  std::uint16_t last_bytes = 0;
  PortIndex port = 0;
  std::uint16_t transport = 0;
  State state = State::kWaiting;
  bool rewound = false;
  std::uint8_t timeouts = 0;  // since the last progress
  Nanos deadline = kNoTime;   // of its timer; or when it gave up
  Dcqcn dcqcn;
  // Only under `nccl`.
  std::int64_t path_window = 0;  // in bytes
  Nanos packet_gap = 0;          // that the message's rate limit gives
  Nanos next_ready = 0;          // when that limit allows the next packet
  Nanos unanswered = 0;          // the length of its timeouts since the last progress

  bool over() const { return state >= State::kFinished; }
  bool may_send() const { return next < packets && next - acked < window; }

  void archive(Archive& archive) {
    archive(next, acked, packets, window, next_allowed, rate_changes_at, pacing_rate, route, sent_after,
            furthest, full_bytes, last_bytes, port, transport, state, rewound, timeouts, deadline, dcqcn);
    archive.from_version_2(path_window, packet_gap, next_ready, unanswered);
  }
};

struct alignas(32) Receiver {
  std::uint32_t expected = 0;
  std::uint32_t last_nacked = 0;
  Route route;
  PortIndex port = 0;
  std::uint16_t transport = 0;
  Nanos next_nack_at = 0;
  Nanos next_cnp_at = 0;

  void archive(Archive& archive) {
    archive(expected, last_nacked, route, port, transport, next_nack_at, next_cnp_at);
  }
};

struct FlowTable {
  std::vector<Flow> flows;
  std::vector<Sender> senders;
  std::vector<Receiver> receivers;
  std::vector<PortIndex> long_routes;  // each ends in kDeliver
  std::vector<Transport> transports;   // each with its window filled in
};

// What the network tells the workload.
struct Notice {
  enum class Kind : std::uint8_t { kSent, kAcknowledged };

  Nanos time = 0;
  Nanos raised = 0;  // a flow is known to be sent when its last packet starts, which is before `time`
  FlowId flow = 0;
  std::uint32_t station = 0;  // set by the network
  Kind kind = Kind::kSent;

  void archive(Archive& archive) { archive(time, raised, flow, station, kind); }
};

}  // namespace cnuas::predict
