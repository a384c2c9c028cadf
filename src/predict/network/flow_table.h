// The changing state of flows. It is split by who touches it, so that a flow's two ends can be simulated on
// different threads.
#pragma once

#include "predict/network/flow.h"
#include "predict/network/forwarding.h"
#include "predict/network/huge_pages.h"
#include "predict/network/transport/dcqcn.h"
#include "predict/network/transport/hpcc.h"
#include "predict/network/transport/nscc.h"
#include "predict/network/transport/send_log.h"
#include "predict/network/transport/sequence_set.h"

namespace cnuas::predict {

// Sequence numbers count packets. What every packet touches comes first, in one cache line.
struct alignas(64) Sender {
  enum class State : std::uint8_t { kWaiting, kSending, kFinished, kAbandoned };

  std::uint32_t next = 0;
  std::uint32_t acked = 0;
  std::uint32_t packets = 0;
  std::uint32_t window = 0;        // in packets
  std::uint32_t placed_ahead = 0;  // packets past `acked` that are known to have arrived
  std::uint32_t furthest = 0;      // the highest value that `next` has had
  std::uint32_t sent_after = 0;    // the count of packets that makes it "sent"; 0 once it is
  std::uint32_t position = 0;      // in its port's Rota
  Route route;
  Nanos rate_changes_at = kNoTime;
  std::uint32_t full_gap = 0;    // the time for a full packet at `pacing_rate`
  std::uint16_t full_bytes = 0;  // on the wire
  std::uint16_t last_bytes = 0;
  PortIndex port = 0;
  std::uint16_t transport = 0;
  std::uint8_t traffic_class = 0;
  State state = State::kWaiting;
  bool held_back = false;  // until `next_allowed`
  bool rate_limited = false;

  Nanos next_allowed = 0;
  Nanos packet_gap = 0;      // that the message's rate limit gives
  Nanos next_ready = 0;      // when that limit allows the next packet
  Nanos deadline = kNoTime;  // of its timer; or when it gave up
  BitRate pacing_rate;
  std::int64_t path_window = 0;  // in bytes; only under `nccl`
  Nanos unanswered = 0;          // the length of its timeouts since the last progress; only under `nccl`
  std::uint8_t timeouts = 0;     // since the last progress
  bool rewound = false;          // so copies of its packets may outlive it
  bool left_its_rota = false;
  std::uint32_t acks_due =
      0;  // if they take different paths, so that the one which ends it may not be the last
  Dcqcn dcqcn;

  bool over() const { return state >= State::kFinished; }

  void archive(Archive& archive) {
    archive(next, acked, packets, window, placed_ahead, furthest, sent_after, route, rate_changes_at,
            full_gap, full_bytes, last_bytes, port, transport, traffic_class, state, held_back, rate_limited,
            next_allowed, packet_gap, next_ready, deadline, pacing_rate, path_window, unanswered, timeouts,
            rewound, left_its_rota, acks_due, dcqcn);
  }
};

// A cache line to itself, because its neighbours may be another thread's.
struct alignas(64) Receiver {
  Route route;
  std::uint32_t expected = 0;
  std::uint32_t last_nacked = 0;
  Nanos next_nack_at = 0;
  Nanos next_cnp_at = 0;
  PortIndex port = 0;
  std::uint16_t transport = 0;
  std::uint32_t placed_ahead = 0;  // the size of `placed`
  SequenceSet placed;              // past `expected`

  void archive(Archive& archive) {
    archive(route, expected, last_nacked, next_nack_at, next_cnp_at, port, transport, placed_ahead, placed);
  }
};

// Under `nccl`, these go from one message of a connection to the next.
struct Controllers {
  Hpcc hpcc;
  Nscc nscc;

  void archive(Archive& archive) { archive(hpcc, nscc); }
};

// What a sender keeps under other transports than DCQCN with go-back-N, which is spared its room.
struct alignas(64) Extension : Controllers {
  SendLog log;
  Telemetry telemetry;

  void archive(Archive& archive) { archive(hpcc, nscc, log, telemetry); }
};

struct FlowTable {
  Array<Flow> flows;
  Array<Sender> senders;
  Array<Receiver> receivers;
  std::vector<Extension> extensions;  // up to the last flow that has one
  std::vector<Hop> long_routes;       // each ends in kDeliver
  std::vector<Transport> transports;  // each with its window filled in
  Forwarding forwarding;
};

}  // namespace cnuas::predict
