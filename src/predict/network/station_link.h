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
  if (queue.paused && !paused && !queue.packets.empty())
    queue.packets.front().when = queue.packets.front().when.moved_to(now);
  queue.paused = paused;
}

[[gnu::noinline]] inline void Station::on_frame(PortIndex port, const Packet& frame) {
  serve_before(port, frame.when);
  set_paused(port, frame.traffic_class, frame.kind == Packet::Kind::kPause, frame.when.time());
  cause_ = Cause::kControl;
  if (frame.kind == Packet::Kind::kResume && ports_[port].stepwise) offer(port, frame.when.time());
}

// Gives the packet's place at the far end, for the caller to fill in all but its `when` and `bytes`.
inline Packet& Station::transmit(PortIndex index, Nanos now, std::uint16_t bytes, Moment::Phase phase,
                                 std::uint32_t account) {
  Port& port = ports_[index];
  if (switch_ != nullptr) scratch_->departures.push() = {now, port.busy_until, account, bytes, index};
  port.busy_until = now + port.pace.time_for(bytes);
  port.wire_bytes += bytes;
  const Nanos arrival = port.busy_until + port.delay;
  Packet& sent = port.peer_inbox->push(arrival);
  sent.when = Moment(arrival, phase, port.peer_hop);
  sent.bytes = bytes;
  return sent;
}

inline bool Station::send_next(PortIndex port, Nanos now) {
  for (std::uint32_t index = queue_of(port, classes_); index-- != queue_of(port, 0);) {
    Queue& queue = queues_[index];
    if (!queue.packets.empty() && (!queue.paused || details_[port].queue_ignores_pause)) {
      const Packet& packet = queue.packets.front();
      const std::uint32_t account =
          switch_ != nullptr ? queue_of(switch_->first_port + packet.when.hop(), packet.traffic_class)
                             : kNoAccount;
      Packet& sent = transmit(port, now, packet.bytes,
                              packet.kind == Packet::Kind::kData ? Moment::kData : Moment::kControl, account);
      const Moment arrival = sent.when;
      sent = packet;
      sent.when = arrival;
      queue.bytes -= packet.bytes;
      queue.packets.pop(1);
      if (queue.bytes > queue.kmin_bytes) [[unlikely]]
        on_leaving_a_deep_queue(port, sent, queue.bytes);
      return true;
    }
    if (ports_[port].has_flows && !rotas_[index].flows().empty() && send_from_flows(port, index, now))
      return true;
  }
  return false;
}

// The end of a packet is an event only if the port may have more to do then.
[[gnu::flatten, gnu::noinline]] inline void Station::look(PortIndex index, Nanos now) {
  Port& port = ports_[index];
  port.look_at = kNoTime;
  while (port.busy_until <= now) {
    if (!send_next(index, now)) return;
  }
  bool more = port.has_flows;
  for (std::uint32_t i = 0; !more && i < classes_; ++i) more = !queues_[queue_of(index, i)].packets.empty();
  if (more) port.look_at = port.busy_until;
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
  if (!ports_[port].stepwise) drain<true>(*switch_, port, free_before);
}

inline void Station::serve_before(PortIndex port, Moment moment) {
  step_through(port, moment.ports_free_before(), moment.time());
  // A packet that finds such a port free leaves at once, before the next of its nanosecond comes.
  if (!ports_[port].stepwise)
    drain<true>(*switch_, port, moment.time() + (moment.phase() == Moment::kStart ? 0 : 1));
}

// Brings the port up to the packet's arrival first, so that the queue is then as deep as it truly is.
inline void Station::enqueue_exactly(PortIndex port, const Packet& packet) {
  const Nanos now = packet.when.time();
  serve_before(port, packet.when);
  Queue& queue = queues_[queue_of(port, packet.traffic_class)];
  const bool waits = ports_[port].busy_until > now || ports_[port].look_at != kNoTime || queue.paused;
  queue.packets.push(packet);
  queue.bytes += packet.bytes;
  if (std::int64_t& peak = details_[port].counters.peak_queue_bytes; waits && queue.bytes > peak)
      [[unlikely]] {
    peak = queue.bytes;
    review(port);
  }
  cause_ = packet.when.phase() == Moment::kData ? Cause::kData : Cause::kControl;
  if (ports_[port].stepwise) offer(port, now);
}

}  // namespace cnuas::predict
