// A switch's Ethernet queues. A port has them only while it has a rate or PFC; others send at once.
//
// A frame waits at the port by which it will leave. If the port by which it came has PFC for its priority,
// it counts against that port, whose peer is paused when too much has gathered. If not, it counts against
// the queue, and is dropped when that is full.
#pragma once

#include <memory>
#include <vector>

#include "rdma/fabric/shaping.h"
#include "rdma/switch/switch.h"

namespace cnuas::rdma {

struct QueueReport {
  std::uint64_t queued_bytes = 0;
  std::uint64_t peak_bytes = 0;  // since the port's settings last changed
  std::uint64_t sent_bytes = 0;
  std::uint64_t marked_frames = 0;
  std::uint64_t dropped_frames = 0;
  bool paused = false;   // by the peer
  bool pausing = false;  // the peer, by us
};

class PortQueues {
 public:
  // What a paused peer may still send. Only one that ignores pauses uses it up.
  static constexpr std::uint64_t kHeadroom = 2 << 20;

  PortQueues(Scheduler& scheduler, Switch& device);
  ~PortQueues();

  const Dcb& settings(std::size_t port) const;
  void configure(std::size_t port, const Dcb& settings);
  QueueReport report(std::size_t port, unsigned priority) const;

  bool in_use(std::size_t port) const { return in_use_[port] != 0; }
  // For a port whose queues are in use.
  void enqueue(std::size_t entry, std::size_t exit, Frame frame);
  // False if it is no pause frame, or the port has no PFC.
  bool take_pause(std::size_t port, Bytes frame);

 private:
  struct PortState;

  void serve(PortState& port);
  Frame dequeue(PortState& port, unsigned priority);
  void set_pausing(PortState& port, PrioritySet wanted);
  void send_pause(PortState& port, PrioritySet priorities);
  void look_for_stalls(PortState& port);
  void follow_link(std::size_t port);

  Scheduler& scheduler_;
  Switch& switch_;
  std::vector<std::unique_ptr<PortState>> ports_;  // made when a port is first configured
  std::vector<std::uint8_t> in_use_;
  Subscription port_subscription_;
};

}  // namespace cnuas::rdma
