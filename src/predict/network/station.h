#pragma once

#include <span>

#include "predict/network/port.h"
#include "predict/network/rota.h"

namespace cnuas::predict {

// A switch with the hosts' ports that are wired to it. (Switches that share a GPU are one station, because a
// GPU may answer on another port than it was addressed on.)
//
// There is no list of events. Nodes affect one another only by packets, which take at least a link's delay.
// So a node takes a *turn* as long as that allows: it sorts the packets that arrive in it, passes over them
// once, and then serves each port to the turn's end. Where turns are cut changes no result.
//
// The order within a nanosecond is: flow starts, data arrivals, ports coming free, ACKs, PFC frames and
// timers, each by port. It is the one that first come, first served gives on ordinary links.
class Station {
 public:
  struct Design {
    Array<PortDetails> ports;  // those of each node together
    Array<Node> nodes;         // the switches first
    std::size_t switches = 0;
    std::uint32_t classes = 1;
    Nanos reach = 0;  // see Mailbox::take
  };

  Station(FlowTable& table, Design design);
  // Gives a port its link. What it sends goes into the inbox for this share of the stations.
  void connect(PortIndex port, Station& far_station, PortIndex far_port, unsigned share);

  Nanos now() const { return switches_now_; }
  Nanos next_event() const;
  Nanos last_event() const { return last_event_; }
  bool idle() const { return open_flows_ == 0 && next_event() == kNoTime; }
  bool has_flows_to_start() const { return !starts_.empty(); }
  std::uint64_t work_done() const { return arrivals_; }
  // Counts random draws, drops and timeouts: what the shortcuts must not repeat.
  std::uint64_t irregularities() const { return irregularities_; }
  // Counts irregularities, starts and notices.
  std::uint64_t changes() const { return irregularities_ + milestones_; }

  std::span<PortDetails> ports() { return details_; }
  std::span<const PortDetails> ports() const { return details_; }
  PortIndex port_count() const { return static_cast<PortIndex>(ports_.size()); }
  std::span<Rota> rotas() { return rotas_; }
  std::uint32_t queue_of(PortIndex port, std::uint32_t traffic_class) const {
    return port * classes_ + traffic_class;
  }
  bool is_paused(PortIndex port) const;
  std::vector<Notice>& notices() { return notices_; }
  std::vector<FlowId>& released_flows() { return released_; }  // those that it will not touch again

  // Flows must be added in the order of `time`, which may not be in the past.
  void add_flow(FlowId flow, Nanos time);
  void abandon_flow(FlowId flow);
  void set_down(PortIndex port, bool down);

  // Brings the switches to `limit`, before which nothing more may come from other stations, and the hosts as
  // far towards `until` as that allows. The rest of this class needs the two to have been equal.
  // With `beyond_cache`, it asks for its memory ahead of its use.
  void run(Nanos limit, Nanos until, bool beyond_cache = false);
  // To be called in each of the kTurnsAhead turns of other stations before its own.
  static constexpr std::size_t kTurnsAhead = 4;
  void prefetch_turn(std::size_t turns_ahead) const;

  // Counters are kept in two parts, so that the recent part can describe an episode or a sample.
  PortCounters recent_counters(PortIndex port) const;
  // With `peaks_from_queues`, the new peaks start from what is queued now.
  void bank_counters(bool peaks_from_queues = false);
  void add_counters(const std::vector<PortCounters>& counters);
  PortCounters total_counters(PortIndex port) const;

  // Sets the clock after the state was changed from outside, and derives the rest from it.
  void restart_at(Nanos time);
  void archive(Archive& archive);

 private:
  friend class SteadyState;

  // A packet that has left a switch in this turn, and is still to be taken off its account.
  struct Departure {
    Nanos start;
    Nanos port_was_free;
    std::uint32_t account;
    std::uint16_t bytes;
    PortIndex port;
  };
  struct BufferChange {
    Moment when;
    std::int32_t bytes;
    std::uint32_t account;
  };
  // What a thread needs during a turn.
  struct Scratch {
    TimeSort sorter;
    Batch<Packet> arrivals;
    const Packet* first_unsettled = nullptr;  // in `arrivals`
    Batch<Departure> departures;
    Batch<BufferChange> changes;
    Batch<BufferChange> sorted_changes;
  };
  // What a port is acting on, in the order within a nanosecond.
  enum class Cause : std::uint8_t { kStart, kData, kPortFree, kControl, kTimer };

  bool is_switch(const Node& node) const { return &node < nodes_.data() + switches_; }
  Node& node_of(PortIndex port) { return nodes_[details_[port].node]; }

  // Turns, in station.cc.
  void post_starts(Nanos before);
  std::span<Packet> take_arrivals(Node& node, Nanos until);
  void run_switch(Node& node, Nanos until);
  void run_host(Node& node, Nanos until);
  void run_hosts(Nanos until);
  bool has_flows(PortIndex port) const;
  void review(PortIndex port);
  void wake(PortIndex port);

  // In station_prefetch.h.
  void prefetch_ports(std::size_t next, std::size_t end) const;
  void prefetch_hosts(std::size_t current) const;

  // Links, in station_link.h.
  std::span<Packet> without_lost(Node& node, std::span<Packet> arrivals);
  void on_frame(PortIndex port, const Packet& frame);
  void set_paused(PortIndex port, std::uint32_t traffic_class, bool paused, Nanos now);
  void serve(PortIndex port, Nanos free_before, Nanos timers_before);
  void serve_before(PortIndex port, Moment moment);
  void step_through(PortIndex port, Nanos free_before, Nanos timers_before);
  void offer(PortIndex port, Nanos now);
  void look(PortIndex port, Nanos now);
  bool send_next(PortIndex index, Port& port, std::uint32_t queue, Nanos now);
  Packet& transmit(PortIndex index, Port& port, Nanos now, std::uint16_t bytes, Moment::Phase phase,
                   std::uint32_t account);
  void enqueue(PortIndex port, const Packet& packet);
  void enqueue_stepwise(PortIndex port, const Packet& packet);
  void note_depth(PortIndex port, const Queue& queue, std::int64_t bytes);

  // Switches, in station_switch.h.
  void forward(Node& node, std::span<Packet> arrivals);
  Hop find_hop(Node& node, Packet& packet);
  Hop choose_hop(Node& node, Packet& packet);
  void drain(Node& node, PortIndex port, Nanos before);
  void on_leaving_a_deep_queue(PortIndex port, Packet& packet, std::int64_t behind);
  bool trim_to_fit(PortIndex port, Packet& packet);
  bool admit_near_threshold(Node& node, Packet& packet);
  std::int64_t settle_buffer(Node& node, const Packet* arrivals_end, Nanos before);
  Account account(std::uint32_t queue) const;
  void send_frame(std::uint32_t queue, Nanos now);

  // NICs, in station_nic.h.
  bool deliver(Node& node, Packet& packet, PortIndex& reply_port);
  void start_flow(FlowId flow, Moment moment);
  void end_flow(Sender& sender, Sender::State state);
  bool send_from_flows(PortIndex index, Port& port, Rota& rota, bool paused, Nanos now);
  void on_nothing_to_send(PortIndex index, Port& port, const Rota& rota);
  void send_data(PortIndex index, Port& port, Rota& rota, FlowId flow, Nanos now);
  bool on_data(PortIndex port, Packet& packet, PortIndex& reply_port);
  void on_acknowledgement(const Packet& packet);
  void on_timer(PortIndex port, Nanos now);
  void set_deadline(Sender& sender, Nanos now);
  void set_timer(PortIndex port);
  void notify(Notice::Kind kind, FlowId flow, Nanos now, Nanos time);

  FlowTable* table_;
  Array<PortDetails> details_;
  Array<Node> nodes_;
  std::size_t switches_;
  std::uint32_t classes_;
  Nanos reach_;
  Array<Port> ports_;
  Array<Queue> queues_;  // these three by `queue_of`
  Array<Headroom> headrooms_;
  Array<Rota> rotas_;
  std::vector<PortCounters> banked_;
  Nanos lookahead_ = kMaxLinkDelay.count();  // the shortest delay inside the station
  bool has_links_among_like_nodes_ = false;
  bool trims_ = false;

  Nanos switches_now_ = 0;
  Nanos hosts_now_ = 0;
  Nanos hosts_next_event_ = kNoTime;  // or earlier
  Nanos last_event_ = 0;
  Fifo<std::pair<Nanos, FlowId>> starts_;
  std::vector<Notice> notices_;
  std::vector<FlowId> released_;
  std::uint32_t open_flows_ = 0;
  std::uint64_t arrivals_ = 0;
  std::uint64_t irregularities_ = 0;
  std::uint64_t milestones_ = 0;

  // These describe the turn in progress.
  Scratch* scratch_ = nullptr;
  Node* switch_ = nullptr;  // null in a host's turn
  Cause cause_ = Cause::kStart;
  bool beyond_cache_ = false;
};

}  // namespace cnuas::predict
