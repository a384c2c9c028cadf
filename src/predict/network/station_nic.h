// A station's NICs: flows, pacing and timers. What a flow sends and how it answers is in transport/. Only
// station.cc includes this.
#pragma once

#include "predict/network/station_link.h"

namespace cnuas::predict {

[[gnu::noinline]] inline void Station::notify(Notice::Kind kind, FlowId flow, Nanos now, Nanos time) {
  constexpr int kCauseShift = 56;
  const std::uint64_t among_equals =
      cause_ == Cause::kStart ? table_->flows[flow].serial : table_->senders[flow].port;
  ++milestones_;
  notices_.push_back({.time = time,
                      .raised = now,
                      .flow = flow,
                      .kind = kind,
                      .order = static_cast<std::uint64_t>(cause_) << kCauseShift | among_equals});
}

// For a packet at the end of its route. If it is answered, it becomes the answer.
inline bool Station::deliver(Node& node, Packet& packet, PortIndex& reply_port) {
  const PortIndex port = node.first_port + packet.when.hop();
  if (packet.kind == Packet::Kind::kData) return on_data(port, packet, reply_port);
  if (packet.kind <= Packet::Kind::kNack) [[likely]] {
    on_acknowledgement(packet);
  } else if (packet.kind == Packet::Kind::kFlowStart) {
    start_flow(packet.flow, packet.when);
  } else {
    on_frame(port, packet);
  }
  return false;
}

[[gnu::noinline]] inline void Station::start_flow(FlowId flow, Moment moment) {
  Sender& sender = table_->senders[flow];
  serve_before(sender.port, moment);
  if (const Queue& queue = queues_[sender.port]; !ports_[sender.port].stepwise)
    note_depth(sender.port, queue, queue.bytes);
  sender.state = Sender::State::kSending;
  sender.next_ready = moment.time();
  transport::update_rate(sender, table_->transports[sender.transport], moment.time());
  ++milestones_;
  rotas_[queue_of(sender.port, sender.traffic_class)].add(flow, sender);
  if (!ports_[sender.port].has_flows) review(sender.port);
  cause_ = Cause::kStart;
  offer(sender.port, moment.time());
}

[[gnu::noinline]] inline void Station::end_flow(Sender& sender, Sender::State state) {
  sender.state = state;
  rotas_[queue_of(sender.port, sender.traffic_class)].end(sender);
  --open_flows_;
}

inline bool Station::send_from_flows(PortIndex index, Port& port, Rota& rota, bool paused, Nanos now) {
  const FlowId flow = rota.pick(*table_, now, paused, released_);
  if (flow == kNoFlow) {
    on_nothing_to_send(index, port, rota);
    return false;
  }
  send_data(index, port, rota, flow, now);
  return true;
}

// SimAI sets a timer only if it has none and pacing holds back every flow. Otherwise its paced flows wait for
// whatever next makes the port look.
inline void Station::on_nothing_to_send(PortIndex index, Port& port, const Rota& rota) {
  if (rota.next_release() == kNoTime) {
    if (rota.flows().empty() && (classes_ == 1 || !has_flows(index))) [[unlikely]]
      review(index);
    return;
  }
  PortDetails& details = details_[index];
  if (!details.wakes_on_time && (details.wake_at != kNoTime || !rota.all_are_held_back())) return;
  details.wake_at = std::min(details.wake_at, rota.next_release());
  port.timer_at = std::min(port.timer_at, details.wake_at);
}

inline void Station::send_data(PortIndex index, Port& port, Rota& rota, FlowId flow, Nanos now) {
  Sender& sender = table_->senders[flow];
  const Transport& transport = table_->transports[sender.transport];
  const bool is_new = sender.next >= sender.furthest;
  Packet data{};
  if (transport.is_extended()) [[unlikely]] {
    transport::extended::send(sender, table_->extensions[flow], transport, data, now);
  } else {
    transport::send(sender, transport, data);
  }
  Packet& sent = transmit(index, port, now, data.bytes, Moment::kData, kNoAccount);
  sent.route = sender.route;
  sent.flow = flow;
  sent.sequence = data.sequence;
  sent.note = data.note;
  sent.flags = data.flags;
  sent.kind = Packet::Kind::kData;
  sent.traffic_class = sender.traffic_class & kMaxTrafficClass;

  Nanos allowed = now + sender.full_gap;
  if (data.bytes != sender.full_bytes) [[unlikely]]
    allowed = now + time_to_send(data.bytes, sender.pacing_rate);
  if (sender.rate_limited) {
    // A packet that had to wait for its turn does not hold back the next ones.
    constexpr Nanos kPacketsReady = 4;
    sender.next_ready =
        std::max(sender.next_ready, now - kPacketsReady * sender.packet_gap) + sender.packet_gap;
    allowed = std::max(allowed, sender.next_ready);
  }
  if (allowed > port.busy_until) rota.hold_back(flow, sender, allowed);
  rota.update(sender);

  if (is_new) [[likely]] {
    sender.furthest = data.sequence + 1;
  } else {
    ++details_[index].counters.retransmitted_packets;
  }
  if (data.sequence + 1 == sender.sent_after) [[unlikely]] {
    sender.sent_after = 0;
    notify(Notice::Kind::kSent, flow, now, port.busy_until);
  }
  if (transport.retransmit_timeout != 0ns && sender.deadline == kNoTime) [[unlikely]]
    set_deadline(sender, now);
}

inline bool Station::on_data(PortIndex port, Packet& packet, PortIndex& reply_port) {
  Receiver& receiver = table_->receivers[packet.flow];
  const Transport& transport = table_->transports[receiver.transport];
  const Nanos now = packet.when.time();
  const Receipt receipt = transport::receive(receiver, transport, packet, now);
  if (receipt <= Receipt::kPlacedAhead)
    details_[port].counters.delivered_bytes += packet.bytes - transport.header_bytes;
  irregularities_ += receipt == Receipt::kInOrder ? 0 : 1;
  Packet ack{};
  if (!transport::answer(receiver, transport, packet, receipt, now, ack)) return false;
  packet.route = receiver.route;
  packet.sequence = ack.sequence;
  packet.note = ack.note;
  packet.bytes = static_cast<std::uint16_t>(transport.ack_bytes);
  packet.flags = ack.flags;
  packet.kind = ack.kind;
  packet.traffic_class = transport.ack_class & kMaxTrafficClass;
  reply_port = receiver.port;
  return true;
}

inline void Station::on_acknowledgement(const Packet& packet) {
  Sender& sender = table_->senders[packet.flow];
  const Nanos now = packet.when.time();
  step_through(sender.port, now + 1, now);
  if (sender.route.is_chosen_on_the_way() && --sender.acks_due == 0 && sender.left_its_rota &&
      !sender.rewound) [[unlikely]]
    released_.push_back(packet.flow);
  if (sender.over()) [[unlikely]]
    return;
  const Transport& transport = table_->transports[sender.transport];
  const std::uint32_t acked_before = sender.acked;
  if (transport.is_extended()) [[unlikely]] {
    transport::extended::acknowledge(sender, table_->extensions[packet.flow], transport, packet, now);
  } else {
    transport::acknowledge(sender, transport, packet, now);
  }
  irregularities_ += packet.kind == Packet::Kind::kNack ? 1 : 0;
  if (transport.retransmit_timeout != 0ns && sender.acked != acked_before) [[unlikely]] {
    sender.timeouts = 0;
    sender.unanswered = 0;
    set_deadline(sender, now);
  }
  cause_ = Cause::kControl;
  if (sender.acked == sender.packets) [[unlikely]] {
    end_flow(sender, Sender::State::kFinished);
    notify(Notice::Kind::kAcknowledged, packet.flow, now, now);
  } else {
    rotas_[queue_of(sender.port, sender.traffic_class)].update(sender);
  }
  offer(sender.port, now);
}

inline void Station::set_timer(PortIndex port) {
  ports_[port].timer_at = std::min(details_[port].wake_at, details_[port].timeout_at);
}

[[gnu::noinline]] inline void Station::set_deadline(Sender& sender, Nanos now) {
  const Nanos timeout = transport::timeout_of(sender, table_->transports[sender.transport]);
  sender.deadline = sender.next == sender.acked && sender.window != 0 ? kNoTime : now + timeout;
  PortDetails& port = details_[sender.port];
  port.timeout_at = std::min(port.timeout_at, sender.deadline);
  set_timer(sender.port);
}

[[gnu::noinline]] inline void Station::on_timer(PortIndex index, Nanos now) {
  PortDetails& port = details_[index];
  bool look_for_work = port.wake_at == now;
  if (look_for_work) port.wake_at = kNoTime;
  if (port.timeout_at == now) [[unlikely]] {
    port.timeout_at = kNoTime;
    for (Rota& rota : rotas().subspan(queue_of(index, 0), classes_)) {
      for (const FlowId flow : rota.flows()) {
        Sender& sender = table_->senders[flow];
        if (sender.over()) continue;
        if (sender.deadline > now) {
          port.timeout_at = std::min(port.timeout_at, sender.deadline);
          continue;
        }
        ++irregularities_;
        look_for_work = true;
        const Transport& transport = table_->transports[sender.transport];
        transport.is_extended()
            ? transport::extended::time_out(sender, table_->extensions[flow], transport, now)
            : rewind(sender);
        const bool goes_on = transport::count_timeout(sender, transport);
        sender.deadline = goes_on ? kNoTime : now;
        goes_on ? rota.update(sender) : end_flow(sender, Sender::State::kAbandoned);
        // The next packet would start the timer, but the loss may be too young to be sent again yet.
        if (goes_on && transport.recovery == Recovery::kSelectiveRepeat) set_deadline(sender, now);
      }
    }
  }
  set_timer(index);
  cause_ = Cause::kTimer;
  if (look_for_work) offer(index, now);
}

}  // namespace cnuas::predict
