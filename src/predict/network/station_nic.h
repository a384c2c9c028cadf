// A station's NICs: scheduling, window, pacing and go-back-N. Only station.cc includes this, so that the
// whole path of a packet is compiled as one piece.
#pragma once

#include "predict/network/station.h"

namespace cnuas::predict {

[[gnu::noinline]] inline void Station::notify(Notice::Kind kind, FlowId flow, Nanos time) {
  ++milestones_;
  notices_.push_back({.time = time, .raised = now(), .flow = flow, .kind = kind});
}

[[gnu::noinline]] inline void Station::update_rate(Sender& sender) {
  const Transport& transport = table_->transports[sender.transport];
  sender.dcqcn.catch_up(now(), transport.dcqcn);
  sender.rate_changes_at = sender.dcqcn.next_change();
  sender.pacing_rate = transport.paced ? sender.dcqcn.rate() : sender.dcqcn.line_rate();
  std::int64_t window = transport.window_bytes.value_or(sender.path_window);
  if (window != 0 && transport.variable_window)
    window = std::max<std::int64_t>(1, scale(window, sender.dcqcn.rate(), sender.dcqcn.line_rate()));
  sender.window = static_cast<std::uint32_t>(window == 0 ? kMaxMessagePackets : transport.packets_in(window));
}

inline void Station::start_flow(FlowId flow) {
  Sender& sender = table_->senders[flow];
  Port& port = ports_[sender.port];
  sender.state = Sender::State::kSending;
  sender.next_ready = now();
  update_rate(sender);
  ++milestones_;
  port.flows.push_back(flow);
  port.allowed_at.push_back(sender.next_allowed);
  offer(port);
}

[[gnu::noinline]] inline void Station::end_flow(FlowId flow, Sender::State state) {
  Sender& sender = table_->senders[flow];
  Port& port = ports_[sender.port];
  sender.state = state;
  port.allowed_at[std::ranges::find(port.flows, flow) - port.flows.begin()] = 0;
  --open_flows_;
}

// SimAI's round robin, with its quirks: finished flows stay in the list until a scan meets one, and the timer
// is set for the earliest of all flows, also those that could not send then, unless the port `wakes_on_time`.
inline bool Station::send_from_flows(Port& port) {
  const auto count = static_cast<std::uint32_t>(port.flows.size());
  std::uint32_t picked = count;
  std::uint32_t first_finished = count;
  Nanos earliest = kNoTime;
  std::uint32_t position = port.last_served < count ? port.last_served : port.last_served % count;
  const Nanos* const allowed_at = port.allowed_at.data();
  const Nanos time = now();
  for (std::uint32_t seen = 0; seen < count; ++seen) {
    position = position + 1 == count ? 0 : position + 1;
    if (allowed_at[position] > time) {
      earliest = std::min(earliest, allowed_at[position]);
      continue;
    }
    Sender& sender = table_->senders[port.flows[position]];
    if (sender.over()) [[unlikely]] {
      first_finished = std::min(first_finished, position);
      continue;
    }
    if (!port.paused) {
      if (sender.rate_changes_at <= now()) [[unlikely]]
        update_rate(sender);
      if (sender.may_send()) {
        picked = position;
        break;
      }
    }
    if (!port.wakes_on_time) earliest = std::min(earliest, sender.next_allowed);
  }

  const bool found = picked != count;
  if (first_finished != count) [[unlikely]]
    remove_finished(port, first_finished, picked);
  if (found) {
    port.last_served = picked;
    send_data(port, port.flows[picked]);
    port.allowed_at[picked] = table_->senders[port.flows[picked]].next_allowed;
  } else if (earliest > now() && earliest < port.wake_at && (port.wakes_on_time || port.wake_at == kNoTime)) {
    port.wake_at = earliest;
    schedule(earliest, kTimer, port);
  }
  return found;
}

[[gnu::noinline]] inline void Station::remove_finished(Port& port, std::uint32_t from,
                                                       std::uint32_t& picked) {
  std::uint32_t kept = from;
  for (std::uint32_t position = from; position < port.flows.size(); ++position) {
    const FlowId flow = port.flows[position];
    if (position == picked) picked = kept;
    if (!table_->senders[flow].over()) {
      port.allowed_at[kept] = port.allowed_at[position];
      port.flows[kept++] = flow;
    } else if (!table_->senders[flow].rewound) {  // otherwise copies of its packets may still be about
      released_.push_back(flow);
    }
  }
  port.flows.resize(kept);
  port.allowed_at.resize(kept);
}

inline void Station::send_data(Port& port, FlowId flow) {
  Sender& sender = table_->senders[flow];
  const Transport& transport = table_->transports[sender.transport];
  Packet packet{.flow = flow, .sequence = sender.next++, .route = sender.route};
  packet.bytes = sender.next == sender.packets ? sender.last_bytes : sender.full_bytes;
  if (transport.ack_every_packets != 1 && sender.next % transport.ack_every_packets != 0 && sender.may_send())
      [[unlikely]]
    packet.flags = Packet::kNeedsNoAck;
  transmit(port, packet);

  sender.next_allowed = sender.pacing_rate == port.rate
                            ? port.busy_until
                            : now() + time_to_send(packet.bytes, sender.pacing_rate);
  if (sender.packet_gap != 0) {
    // A packet that had to wait for its turn does not hold back the next ones.
    constexpr Nanos kPacketsReady = 4;
    sender.next_ready =
        std::max(sender.next_ready, now() - kPacketsReady * sender.packet_gap) + sender.packet_gap;
    sender.next_allowed = std::max(sender.next_allowed, sender.next_ready);
  }
  if (sender.next > sender.furthest) [[likely]] {
    sender.furthest = sender.next;
  } else {
    ++port.counters.retransmitted_packets;
  }
  if (sender.next == sender.sent_after) [[unlikely]] {
    sender.sent_after = 0;
    notify(Notice::Kind::kSent, flow, port.busy_until);
  }
  if (transport.retransmit_timeout != 0ns && sender.deadline == kNoTime) [[unlikely]]
    set_deadline(sender);
}

inline void Station::on_data(Port& port, const Packet& packet) {
  Receiver& receiver = table_->receivers[packet.flow];
  const Transport& transport = table_->transports[receiver.transport];
  Packet reply{.flow = packet.flow,
               .route = receiver.route,
               .bytes = static_cast<std::uint16_t>(transport.ack_bytes),
               .kind = Packet::Kind::kAck};
  if (packet.sequence == receiver.expected) [[likely]] {
    ++receiver.expected;
    port.counters.delivered_bytes += packet.bytes - kHeaderBytes;
    if (packet.flags == Packet::kNeedsNoAck) return;
  } else {
    ++irregularities_;
    if (packet.sequence > receiver.expected) {
      if (receiver.last_nacked == receiver.expected && now() < receiver.next_nack_at) return;
      receiver.last_nacked = receiver.expected;
      receiver.next_nack_at = now() + transport.nack_interval.count();
      reply.kind = Packet::Kind::kNack;
    }  // A duplicate is answered too, because the first ACK may have been lost.
  }
  if ((packet.flags & Packet::kCongested) != 0 && now() >= receiver.next_cnp_at) [[unlikely]] {
    reply.flags = Packet::kCongested;
    receiver.next_cnp_at = now() + transport.dcqcn.cnp_interval.count();
  }
  reply.sequence = receiver.expected;
  if (Port& out = ports_[receiver.port]; is_free(out) && !out.paused && out.flows.empty()) {
    transmit(out, reply);
  } else {
    enqueue(out, reply, kDeliver);
  }
}

inline void Station::on_acknowledgement(const Packet& packet) {
  Sender& sender = table_->senders[packet.flow];
  if (sender.over()) [[unlikely]]
    return;
  const Transport& transport = table_->transports[sender.transport];
  const bool progress = packet.sequence > sender.acked;
  sender.acked = std::max(sender.acked, packet.sequence);
  sender.next = std::max(sender.next, sender.acked);
  if (packet.kind == Packet::Kind::kNack) [[unlikely]] {
    sender.next = sender.acked;
    sender.rewound = true;
    ++irregularities_;
  }
  if (transport.retransmit_timeout != 0ns && progress) [[unlikely]] {
    sender.timeouts = 0;
    sender.unanswered = 0;
    set_deadline(sender);
  }
  if (sender.acked == sender.packets) [[unlikely]] {
    end_flow(packet.flow, Sender::State::kFinished);
    notify(Notice::Kind::kAcknowledged, packet.flow, now());
  } else if (packet.flags == Packet::kCongested && transport.dcqcn.enabled) [[unlikely]] {
    sender.dcqcn.on_congestion(now(), transport.dcqcn);
    update_rate(sender);
  }
  offer(ports_[sender.port]);
}

// In a long outage the timer backs off. That keeps the timeouts to some hundreds, and costs at most 1% of it.
inline Nanos Station::timeout_of(const Sender& sender) const {
  return std::max(table_->transports[sender.transport].retransmit_timeout.count(),
                  sender.unanswered / kMaxTimeouts);
}

inline void Station::time_out(FlowId flow) {
  Sender& sender = table_->senders[flow];
  const bool patient = table_->transports[sender.transport].patient_as_nccl;
  sender.deadline = kNoTime;
  sender.next = sender.acked;
  sender.rewound = true;
  ++irregularities_;
  if (sender.timeouts < kMaxTimeouts) ++sender.timeouts;
  if (patient) sender.unanswered += timeout_of(sender);
  if (patient ? sender.timeouts >= kNcclAttempts && sender.unanswered >= kNcclAttempts * kNcclTimeout
              : sender.timeouts == kMaxTimeouts) {
    end_flow(flow, Sender::State::kAbandoned);
    sender.deadline = now();
  }
}

// A port has one timeout event, for the earliest deadline that its flows had when it was set.
[[gnu::noinline]] inline void Station::set_deadline(Sender& sender) {
  sender.deadline = sender.next == sender.acked ? kNoTime : now() + timeout_of(sender);
  if (Port& port = ports_[sender.port]; sender.deadline < port.timeout_at) {
    port.timeout_at = sender.deadline;
    schedule(port.timeout_at, kTimer, port);
  }
}

[[gnu::noinline]] inline void Station::on_timer(Port& port) {
  bool look_for_work = port.wake_at == now();
  if (look_for_work) port.wake_at = kNoTime;
  if (port.timeout_at == now()) {
    port.timeout_at = kNoTime;
    for (const FlowId flow : port.flows) {
      Sender& sender = table_->senders[flow];
      if (sender.over()) continue;
      if (sender.deadline <= now()) {
        time_out(flow);
        look_for_work = true;
      }
      if (!sender.over()) port.timeout_at = std::min(port.timeout_at, sender.deadline);
    }
    if (port.timeout_at != kNoTime) schedule(port.timeout_at, kTimer, port);
  }
  if (look_for_work) offer(port);
}

}  // namespace cnuas::predict
