#include "predict/network/station.h"

#include "predict/network/station_nic.h"
#include "predict/network/station_switch.h"

namespace cnuas::predict {

Station::Station(FlowTable& table, std::vector<Port> ports, std::vector<std::int64_t> free_bytes, Nanos reach)
    : table_(&table),
      ports_(std::move(ports)),
      free_bytes_(std::move(free_bytes)),
      banked_(ports_.size()),
      port_bits_(std::countr_zero(std::bit_ceil(ports_.size()))),
      calendar_(kEvents << port_bits_, reach) {}

Nanos Station::next_event() const {
  return std::min(calendar_.next_event(), starts_.empty() ? kNoTime : starts_.front().first);
}

void Station::add_flow(FlowId flow, Nanos time) {
  CNUAS_CHECK(time >= now());
  starts_.push({time, flow});
  ++open_flows_;
}

void Station::abandon_flow(FlowId flow) {
  Sender& sender = table_->senders[flow];
  end_flow(flow, Sender::State::kAbandoned);
  sender.rewound = true;
  wake(ports_[sender.port]);
}

// Has a port look for work when the station next runs.
void Station::wake(Port& port) {
  ++irregularities_;
  port.wake_at = now();
  schedule(now(), kTimer, port);
}

void Station::take_down(PortIndex port) {
  Port& failed = ports_[port];
  failed.down = failed.faulty = true;
  failed.paused = false;  // no resume can come now, and the queue has to drain
  wake(failed);
}

void Station::bring_up(PortIndex port) {
  ++irregularities_;
  ports_[port].down = false;
  ports_[port].faulty = ports_[port].loss > 0;
}

inline void Station::transmit(Port& port, const Packet& packet) {
  port.busy_until = now() + port.pace.time_for(packet.bytes);
  port.counters.wire_bytes += packet.bytes;
  const Nanos arrival = port.busy_until + port.delay;
  if (port.peer_is_remote) {
    Letter& letter = outboxes_[port.peer_station].push();
    letter.arrival.packet.copy_from(packet);
    letter.arrival.time = arrival;
    letter.port = port.peer;
    first_letter_ = std::min(first_letter_, arrival);
  } else {
    put_on_wire(ports_[port.peer], packet, arrival);
  }
}

inline bool Station::send_next(Port& port) {
  if (port.frames_waiting != 0) [[unlikely]] {
    --port.frames_waiting;
    ++port.counters.pfc_frames;
    port.last_frame_was_pause = !port.last_frame_was_pause;
    transmit(port, {.bytes = kPfcFrameBytes,
                    .kind = port.last_frame_was_pause ? Packet::Kind::kPause : Packet::Kind::kResume});
    return true;
  }
  if (!port.queue.empty() && (!port.paused || port.queue_ignores_pause)) {
    const QueuedPacket& next = port.queue.pop();
    Packet packet;
    packet.copy_from(next.packet);
    port.queue_bytes -= packet.bytes;
    if (port.queue_bytes > port.kmin_bytes && marks(port) && packet.kind == Packet::Kind::kData)
      packet.flags |= Packet::kCongested;
    transmit(port, packet);
    if (next.ingress != kDeliver) release(ports_[next.ingress], packet.bytes);
    return true;
  }
  return !port.flows.empty() && send_from_flows(port);
}

// The end of a packet is an event only if the port may have more to do then.
[[gnu::flatten, gnu::noinline]] void Station::serve(Port& port) {
  while (is_free(port)) {
    if (!send_next(port)) return;
  }
  if (!port.free_event_pending && (!port.flows.empty() || !port.queue.empty() || port.frames_waiting != 0)) {
    port.free_event_pending = true;
    schedule(port.busy_until, kPortFree, port);
  }
}

inline void Station::offer(Port& port) {
  if (!port.free_event_pending) serve(port);
}

inline void Station::enqueue(Port& port, const Packet& packet, PortIndex ingress) {
  QueuedPacket& queued = port.queue.push();
  queued.packet.copy_from(packet);
  queued.ingress = ingress;
  port.queue_bytes += packet.bytes;
  port.counters.peak_queue_bytes = std::max(port.counters.peak_queue_bytes, port.queue_bytes);
  offer(port);
}

[[gnu::noinline]] bool Station::loses(Port& port, bool pfc_frame) {
  ++irregularities_;
  // A pause has no timer, so a lost resume would stop the link for good.
  if (pfc_frame) return port.down;
  const bool lost = port.down || port.random.chance(port.loss);
  port.counters.drops += lost ? 1 : 0;
  return lost;
}

inline void Station::on_arrival(Port& port, Packet& packet) {
  if (port.faulty && loses(port, packet.is_pfc())) [[unlikely]]
    return;
  if (packet.is_pfc()) [[unlikely]] {
    port.paused = packet.kind == Packet::Kind::kPause;
    if (!port.paused) offer(port);
  } else if (const PortIndex out = packet.route.take_next(table_->long_routes); out != kDeliver) {
    forward(port, ports_[out], packet);
  } else if (packet.kind == Packet::Kind::kData) {
    on_data(port, packet);
  } else {
    on_acknowledgement(packet);
  }
}

inline void Station::handle(std::uint32_t key) {
  Port& port = ports_[key & ((1U << port_bits_) - 1)];
  const std::uint32_t event = key >> port_bits_;
  if (event == kPortFree) {
    port.free_event_pending = false;
    serve(port);
  } else if (event == kTimer) [[unlikely]] {
    on_timer(port);
  } else {
    // Short packets take no time on a fast link, so several can arrive in one nanosecond. They keep their
    // order, and an ACK must not slip in among other ports' data: that would make some ranks differ from
    // others.
    while (!port.arriving.empty() && port.arriving.front().time == now() &&
           (event == kControlArrives || port.arriving.front().packet.kind == Packet::Kind::kData)) {
      Packet packet;
      packet.copy_from(port.arriving.pop().packet);
      on_arrival(port, packet);
    }
  }
}

[[gnu::flatten]] Nanos Station::run(Nanos until, std::span<Fifo<Letter>> outboxes) {
  outboxes_ = outboxes;
  first_letter_ = kNoTime;
  while (true) {
    const Nanos stop = starts_.empty() ? until : std::min(until, starts_.front().first);
    calendar_.run(stop, [this](std::uint32_t key) { handle(key); });
    if (stop == until) return first_letter_;
    start_flow(starts_.pop().second);
  }
}

void Station::prefetch() const {
  constexpr std::uint32_t kPacketsPerTurn = 8;
  calendar_.prefetch();
  for (const Port& port : ports_) {
    port.arriving.prefetch(kPacketsPerTurn);
    port.queue.prefetch(kPacketsPerTurn);
    if (port.last_served < port.flows.size()) {
      __builtin_prefetch(&port.flows[port.last_served]);
      __builtin_prefetch(&port.allowed_at[port.last_served]);
    }
    __builtin_prefetch(&port.counters);
  }
  for (const Port& port : ports_) {
    if (port.flows.empty()) continue;
    // Only those whose turn is near. Fetching all of an all-to-all's would push the rest out of the cache.
    std::size_t position = port.last_served;
    for (std::size_t left = std::min<std::size_t>(port.flows.size(), kPacketsPerTurn); left > 0; --left) {
      position = position + 1 >= port.flows.size() ? 0 : position + 1;
      const Sender& sender = table_->senders[port.flows[position]];
      __builtin_prefetch(&sender);
      __builtin_prefetch(&sender.packet_gap);
    }
    for (std::uint32_t i = 0; i < std::min(port.arriving.size(), 2 * kPacketsPerTurn); ++i) {
      const Packet& packet = port.arriving[i].packet;
      if (packet.kind == Packet::Kind::kData) __builtin_prefetch(&table_->receivers[packet.flow]);
      if (packet.kind == Packet::Kind::kAck) __builtin_prefetch(&table_->senders[packet.flow]);
    }
  }
}

void Station::restart_at(Nanos time) {
  calendar_.reset(time);
  for (Port& port : ports_) {
    port.allowed_at.clear();
    for (const FlowId flow : port.flows)
      port.allowed_at.push_back(table_->senders[flow].over() ? 0 : table_->senders[flow].next_allowed);
    for (std::uint32_t i = 0; i < port.arriving.size(); ++i)
      schedule_arrival(port, port.arriving[i].packet, port.arriving[i].time);
    if (port.free_event_pending) schedule(port.busy_until, kPortFree, port);
    if (port.wake_at != kNoTime) schedule(port.wake_at, kTimer, port);
    if (port.timeout_at != kNoTime) schedule(port.timeout_at, kTimer, port);
  }
}

void Station::bank_counters() {
  for (Port& port : ports_) banked_[port.index].add(std::exchange(port.counters, {}));
}

void Station::add_counters(const std::vector<PortCounters>& counters) {
  for (std::size_t port = 0; port < counters.size(); ++port) banked_[port].add(counters[port]);
}

PortCounters Station::total_counters(PortIndex port) const {
  PortCounters total = banked_[port];
  total.add(ports_[port].counters);
  return total;
}

void Station::archive(Archive& archive) {
  for (Port& port : ports_) archive(port);
  archive(free_bytes_, banked_, starts_, open_flows_);
}

}  // namespace cnuas::predict
