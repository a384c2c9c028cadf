#pragma once

#include <span>

#include "predict/network/calendar.h"
#include "predict/network/port.h"

namespace cnuas::predict {

// A packet on its way to another station.
struct Letter {
  Arrival arrival;
  PortIndex port = 0;
};

// A switch with the NIC ports that are wired to it, and a clock of its own. (Switches that share a GPU are
// one station, because a GPU may answer on another port than it was addressed on.) Stations affect one
// another only by packets, which take at least a link's delay; that is what lets them run apart.
//
// The events of one nanosecond are handled in a fixed order: flow starts, then by Event, then by port.
class Station {
 public:
  // `free_bytes` has the shared pool of each switch.
  Station(FlowTable& table, std::vector<Port> ports, std::vector<std::int64_t> free_bytes, Nanos reach);

  Nanos now() const { return calendar_.now(); }
  Nanos next_event() const;
  Nanos last_event() const { return calendar_.last_event(); }
  bool idle() const { return open_flows_ == 0 && next_event() == kNoTime; }
  bool has_flows_to_start() const { return !starts_.empty(); }
  std::uint64_t work_done() const { return calendar_.instants(); }
  // Counts random draws, drops and timeouts: what the shortcuts must not repeat.
  std::uint64_t irregularities() const { return irregularities_; }
  // Counts irregularities, starts and notices.
  std::uint64_t changes() const { return irregularities_ + milestones_; }

  std::span<Port> ports() { return ports_; }
  std::span<const Port> ports() const { return ports_; }
  const std::vector<std::int64_t>& free_bytes() const { return free_bytes_; }
  std::vector<Notice>& notices() { return notices_; }
  std::vector<FlowId>& released_flows() { return released_; }  // those that it will not touch again

  // Flows must be added in the order of `time`, which may not be in the past.
  void add_flow(FlowId flow, Nanos time);
  void abandon_flow(FlowId flow);
  void take_down(PortIndex port);
  void bring_up(PortIndex port);
  void receive(const Letter& letter) {
    put_on_wire(ports_[letter.port], letter.arrival.packet, letter.arrival.time);
  }

  // Handles the events before `until`. Packets for other stations go to `outboxes`, which is indexed by
  // station; the result is when the first of those arrives.
  Nanos run(Nanos until, std::span<Fifo<Letter>> outboxes = {});

  // Asks for the memory that the next `run` will need, all at once. In a large fabric it has left the cache
  // since the last turn, and waiting for it piece by piece would take most of the time.
  void prefetch() const;

  // Sets the clock after the ports were changed from outside, and derives the pending events from them.
  void restart_at(Nanos time);

  // Counters are kept in two parts, so that the recent part can describe an episode or a sample.
  void bank_counters();
  void add_counters(const std::vector<PortCounters>& counters);
  PortCounters total_counters(PortIndex port) const;

  void archive(Archive& archive);

 private:
  // This order is the one that scheduling events first come, first served gives on ordinary links.
  enum Event : std::uint32_t { kDataArrives, kPortFree, kControlArrives, kTimer, kEvents };
  static constexpr std::uint8_t kMaxTimeouts = 100;

  void schedule(Nanos time, Event event, const Port& port) {
    calendar_.add(time, event << port_bits_ | port.index);
  }
  void schedule_arrival(const Port& port, const Packet& packet, Nanos time) {
    schedule(time, packet.kind == Packet::Kind::kData ? kDataArrives : kControlArrives, port);
  }
  void put_on_wire(Port& to, const Packet& packet, Nanos time) {
    schedule_arrival(to, packet, time);
    Arrival& arrival = to.arriving.push();
    arrival.packet.copy_from(packet);
    arrival.time = time;
  }
  bool is_free(const Port& port) const { return !port.free_event_pending && port.busy_until <= now(); }

  // Links, in station.cc.
  void handle(std::uint32_t key);
  void on_arrival(Port& port, Packet& packet);
  bool loses(Port& port, bool pfc_frame);
  void offer(Port& port);
  void wake(Port& port);
  void serve(Port& port);
  bool send_next(Port& port);
  void transmit(Port& port, const Packet& packet);
  void enqueue(Port& port, const Packet& packet, PortIndex ingress);

  // Switches, in station_switch.h.
  void forward(Port& in, Port& out, const Packet& packet);
  bool admit(Port& in, std::int64_t bytes);
  void release(Port& in, std::int64_t bytes);
  void set_ingress_bytes(Port& in, std::int64_t bytes);
  void set_pausing(Port& in, bool pausing);
  bool marks(Port& out);

  // NICs, in station_nic.h.
  void start_flow(FlowId flow);
  void end_flow(FlowId flow, Sender::State state);
  bool send_from_flows(Port& port);
  void remove_finished(Port& port, std::uint32_t from, std::uint32_t& picked);
  void send_data(Port& port, FlowId flow);
  void on_data(Port& port, const Packet& packet);
  void on_acknowledgement(const Packet& packet);
  void on_timer(Port& port);
  Nanos timeout_of(const Sender& sender) const;
  void set_deadline(Sender& sender);
  void time_out(FlowId flow);
  void update_rate(Sender& sender);
  void notify(Notice::Kind kind, FlowId flow, Nanos time);

  FlowTable* table_;
  std::vector<Port> ports_;
  std::vector<std::int64_t> free_bytes_;
  std::vector<PortCounters> banked_;
  int port_bits_;
  Calendar calendar_;
  Fifo<std::pair<Nanos, FlowId>> starts_;
  std::vector<Notice> notices_;
  std::vector<FlowId> released_;
  std::span<Fifo<Letter>> outboxes_;
  Nanos first_letter_ = kNoTime;
  std::uint32_t open_flows_ = 0;
  std::uint64_t irregularities_ = 0;
  std::uint64_t milestones_ = 0;
};

}  // namespace cnuas::predict
