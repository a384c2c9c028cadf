// A flow is one message. By SimAI's rules it has a queue pair of its own; under `nccl` the messages of a
// connection share one.
#pragma once

#include "predict/network/route.h"

namespace cnuas::predict {

using FlowId = std::uint32_t;  // a slot of the FlowTable, used again once the flow is over

inline constexpr FlowId kNoFlow = 0xFFFF'FFFF;
inline constexpr std::uint32_t kNoStation = 0xFFFF'FFFF;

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
    archive(source, destination, bytes, transport, tag.exchange, tag.lane, tag.step, connection, rate_limit);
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
  std::uint32_t entry = 0;        // its number in the episode that it is part of
  FlowId whole = kNoFlow;         // the message that it is one queue pair's part of
  std::uint8_t parts_unsent = 0;  // these two count down for such a message
  std::uint8_t parts_unacknowledged = 0;
  std::uint16_t source_port = 0;
  bool crosses_stations = false;
  bool forks = false;        // other paths are as short
  bool open = false;         // launched and not yet reported as acknowledged
  std::uint8_t holders = 0;  // the slot is free once both the workload and the station are done with it

  void archive(Archive& archive) {
    archive(message, serial, start, data, acks, whole, parts_unsent, parts_unacknowledged, source_port,
            crosses_stations, forks, open, holders);
  }
};

// What the network tells the workload.
struct Notice {
  enum class Kind : std::uint8_t { kSent, kAcknowledged };

  Nanos time = 0;
  Nanos raised = 0;  // a flow is known to be sent when its last packet starts, which is before `time`
  FlowId flow = 0;
  std::uint32_t station = 0;  // set by the network
  Kind kind = Kind::kSent;
  std::uint64_t order = 0;  // among those that a station raised in one nanosecond

  void archive(Archive& archive) { archive(time, raised, flow, station, kind); }
};

}  // namespace cnuas::predict
