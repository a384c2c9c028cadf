// A station's ports: losses, pauses, and serving a port step by step. Only station.cc includes this, so that
// the whole path of a packet is compiled as one piece.
#pragma once

#include "predict/network/station.h"

namespace cnuas::predict {

inline constexpr std::uint32_t kNoAccount = 0xFFFF'FFFF;

[[gnu::noinline]] inline std::span<Packet> Station::without_lost(Node& node, std::span<Packet> arrivals) {
  std::size_t kept = 0;
  for (const Packet& packet : arrivals) {
    PortDetails& port = details_[node.first_port + packet.when.hop()];
    bool lost = port.down && packet.kind != Packet::Kind::kFlowStart;
    // A pause has no timer, so a lost resume would stop the link for good.
    if (!lost && port.lossy() && packet.kind <= Packet::Kind::kNack && port.before_loss-- == 0) {
      lost = true;
      port.before_loss = packets_before_loss(port.loss, draw(~port.seed, ++port.losses));
    }
    if (!lost) arrivals[kept++] = packet;
    irregularities_ += lost ? 1 : 0;
    port.counters.drops += lost && packet.belongs_to_a_flow() ? 1 : 0;
  }
  return arrivals.first(kept);
}

inline void Station::set_paused(PortIndex port, std::uint32_t traffic_class, bool paused, Nanos now) {
  Queue& queue = queues_[queue_of(port, traffic_class)];
  // A port that is served late goes by the times of arrival, so the first packet's has to move up.
  if (queue.paused && !paused && !queue.packets.empty()) {
    note_depth(port, queue, queue.bytes);
    queue.packets.front().when = queue.packets.front().when.moved_to(now);
  }
  queue.paused = paused;
}

[[gnu::noinline]] inline void Station::on_frame(PortIndex port, const Packet& frame) {
  serve_before(port, frame.when);
  set_paused(port, frame.traffic_class, frame.kind == Packet::Kind::kPause, frame.when.time());
  cause_ = Cause::kControl;
  if (frame.kind == Packet::Kind::kResume && ports_[port].stepwise) offer(port, frame.when.time());
}

// Gives the packet's place at the far end, for the caller to fill in all but its `when` and `bytes`.
inline Packet& Station::transmit(PortIndex index, Port& port, Nanos now, std::uint16_t bytes,
                                 Moment::Phase phase, std::uint32_t account) {
  if (switch_ != nullptr) [[unlikely]]
    scratch_->departures.push() = {now, port.busy_until, account, bytes, index};
  port.busy_until = now + port.pace.time_for(bytes);
  port.wire_bytes += bytes;
  const Nanos arrival = port.busy_until + port.delay;
  Packet& sent = port.peer_inbox->push(arrival);
  prefetch(&sent, 8);
  sent.when = Moment(arrival, phase, port.peer_hop);
  sent.bytes = bytes;
  return sent;
}

// From one class of a port.
inline bool Station::send_next(PortIndex index, Port& port, std::uint32_t queue_index, Nanos now) {
  Queue& queue = queues_[queue_index];
  if (queue.bytes == 0 || (queue.paused && !details_[index].queue_ignores_pause))
    return port.has_flows && send_from_flows(index, port, rotas_[queue_index], queue.paused, now);
  const Packet& packet = queue.packets.pop();
  const std::uint32_t account = switch_ != nullptr
                                    ? queue_of(switch_->first_port + packet.when.hop(), packet.traffic_class)
                                    : kNoAccount;
  queue.bytes -= packet.bytes;
  Packet& sent = transmit(index, port, now, packet.bytes,
                          packet.kind == Packet::Kind::kData ? Moment::kData : Moment::kControl, account);
  const Moment arrival = sent.when;
  (sent = packet).when = arrival;
  if (queue.bytes > queue.kmin_bytes) [[unlikely]]
    on_leaving_a_deep_queue(index, sent, queue.bytes);
  return true;
}

// The end of a packet is an event only if the port may have more to do then.
[[gnu::flatten, gnu::noinline]] inline void Station::look(PortIndex index, Nanos now) {
  Port& port = ports_[index];
  const std::uint32_t lowest = queue_of(index, 0);
  const std::uint32_t highest = lowest + classes_ - 1;
  for (std::uint32_t queue = highest; port.busy_until <= now;) {
    if (send_next(index, port, queue, now)) {
      queue = highest;
    } else if (queue-- == lowest) {
      port.look_at = kNoTime;
      return;
    }
  }
  bool more = port.has_flows;
  for (std::uint32_t queue = lowest; !more && queue <= highest; ++queue) more = queues_[queue].bytes != 0;
  port.look_at = more ? port.busy_until : kNoTime;
}

inline void Station::offer(PortIndex port, Nanos now) {
  if (ports_[port].look_at == kNoTime) look(port, now);
}

inline void Station::step_through(PortIndex index, Nanos free_before, Nanos timers_before) {
  for (const Port& port = ports_[index];;) {
    if (port.look_at < free_before && port.look_at <= port.timer_at) {
      cause_ = Cause::kPortFree;
      look(index, port.look_at);
    } else if (port.timer_at < timers_before) {
      on_timer(index, port.timer_at);
    } else {
      return;
    }
  }
}

inline void Station::serve(PortIndex port, Nanos free_before, Nanos timers_before) {
  step_through(port, free_before, timers_before);
  if (!ports_[port].stepwise) drain(*switch_, port, free_before);
}

inline void Station::serve_before(PortIndex port, Moment moment) {
  step_through(port, moment.ports_free_before(), moment.time());
  // A packet that finds such a port free leaves at once, before the next of its nanosecond comes.
  if (!ports_[port].stepwise)
    drain(*switch_, port, moment.time() + (moment.phase() == Moment::kStart ? 0 : 1));
}

inline void Station::note_depth(PortIndex port, const Queue& queue, std::int64_t bytes) {
  if (bytes <= queue.known_peak) [[likely]]
    return;
  std::int64_t& peak = details_[port].counters.peak_queue_bytes;
  peak = std::max(peak, bytes);
  review(port);
}

inline void Station::enqueue(PortIndex port, const Packet& packet) {
  if (ports_[port].stepwise) return enqueue_stepwise(port, packet);
  queues_[port].packets.push(packet);
  queues_[port].bytes += packet.bytes;
}

// Brings the port up to the packet's arrival first. A packet that leaves at once counts towards no peak.
inline void Station::enqueue_stepwise(PortIndex index, const Packet& packet) {
  const Nanos now = packet.when.time();
  const Port& port = ports_[index];
  Queue& queue = queues_[queue_of(index, packet.traffic_class)];
  step_through(index, packet.when.ports_free_before(), now);
  queue.packets.pop(0);
  queue.packets.push(packet);
  queue.bytes += packet.bytes;
  if (queue.bytes > queue.known_peak && (port.busy_until > now || port.look_at != kNoTime || queue.paused))
    note_depth(index, queue, queue.bytes);
  if (port.look_at != kNoTime || !port.stepwise) return;
  cause_ = packet.when.phase() == Moment::kData ? Cause::kData : Cause::kControl;
  look(index, now);
}

}  // namespace cnuas::predict
