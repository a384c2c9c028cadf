// A station's switches. Only station.cc includes this.
//
// The shared buffer ties a switch's ports together, but only near a threshold. So a turn first charges every
// arrival and releases nothing, which can only overstate the use. If no account comes near its threshold even
// so, the order did not matter. Otherwise the turn's arrivals and departures are gone through again in the
// order of time, by the rules of switch_rules.h. That can wait until the ports are served, because a PFC
// frame delays no other packet. Only a packet that might be dropped makes the switch catch up at once.
#pragma once

#include "predict/network/station_link.h"

namespace cnuas::predict {

// A deep queue asks for no more room at the far end than this at a time.
inline constexpr std::uint32_t kPacketsAtOnce = 32;

inline void Station::forward(Node& node, std::span<Packet> arrivals) {
  Queue* const queues = &queues_[queue_of(node.first_port, 0)];
  const std::uint32_t classes = classes_;
  for (Packet& packet : arrivals) {
    Route rest = packet.route;
    Hop hop = 0;
    if (rest.has_packed_hop()) [[likely]] {
      hop = rest.take_packed_hop();
    } else if (hop = find_hop(node, packet); hop != kDeliver) {
      rest = packet.route;
    } else {
      packet.bytes = 0;  // it is charged to no account
      continue;
    }

    const std::int64_t bytes = packet.bytes;
    const std::uint32_t traffic_class = packet.traffic_class;
    Queue& in = queues[packet.when.hop() * classes + traffic_class];
    in.held += bytes;
    node.held += bytes;
    if (in.held >= (node.pool_bytes - node.held) >> in.threshold_shift && !admit_near_threshold(node, packet))
        [[unlikely]]
      continue;

    Queue& out = queues[hop * classes + traffic_class];
    if (out.bytes + bytes <= out.exact_above) [[likely]] {
      out.bytes += bytes;
      Packet& queued = out.packets.push();
      queued = packet;
      queued.route = rest;
    } else {
      Packet queued = packet;
      queued.route = rest;
      enqueue_exactly(node.first_port + hop, queued);
    }
  }
}

// For a packet whose next hop is not in its own word. One that ends here may turn into its ACK.
[[gnu::noinline]] inline Hop Station::find_hop(Node& node, Packet& packet) {
  if (packet.route.is_chosen_on_the_way()) return choose_hop(node, packet);
  if (const Hop hop = packet.route.take_next(table_->long_routes.data()); hop != kDeliver) return hop;
  PortIndex reply_port = 0;
  if (!deliver(node, packet, reply_port)) return kDeliver;
  packet.when = Moment(packet.when.time(), Moment::kControl, packet.when.hop());
  return reply_port - node.first_port;
}

inline Hop Station::choose_hop(Node& node, Packet& packet) {
  const std::span<const Hop> hops = table_->forwarding.next_hops(node.id, packet.route.destination());
  if (hops.size() == 1) return hops[0];
  ++irregularities_;
  PortDetails& in = details_[node.first_port + packet.when.hop()];
  if (hops.empty()) {
    ++in.counters.drops;
    return kDeliver;
  }
  std::size_t next = Fraction::drawn(draw(in.seed + packet.sequence, packet.when.word())).of(hops.size());
  if (table_->forwarding.routing == Routing::kSpray) return hops[next];

  // The first of the ports with the least to send, from a random one on.
  const Nanos now = packet.when.time();
  Hop best = 0;
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (std::size_t seen = 0; seen < hops.size() && least != 0; ++seen) {
    const PortIndex index = node.first_port + hops[next];
    const Port& port = ports_[index];
    const Queue& queue = queues_[queue_of(index, packet.traffic_class)];
    if (port.stepwise || (queue.bytes != 0 && port.busy_until <= now)) serve_before(index, packet.when);
    const std::int64_t load = queue.bytes + (port.busy_until > now || queue.paused ? 1 : 0);
    best = load < least ? hops[next] : best;
    least = std::min(least, load);
    next = next + 1 == hops.size() ? 0 : next + 1;
  }
  return best;
}

// Serves a port that is not stepwise. Unless `kLogged`, the packets come off their accounts at once.
template <bool kLogged>
inline void Station::drain(Node& node, PortIndex port, Nanos before) {
  while (drain_some<kLogged>(node, port, before) == kPacketsAtOnce) {
  }
}

template <bool kLogged>
inline std::uint32_t Station::drain_some(Node& node, PortIndex index, Nanos before) {
  Port& port = ports_[index];
  Queue& queue = queues_[index];
  const std::uint32_t waiting = queue.packets.size();
  if (waiting == 0 || port.busy_until >= before || queue.paused) return 0;

  const std::uint32_t most = std::min(waiting, kPacketsAtOnce);
  Inbox& inbox = *port.peer_inbox;
  Packet* const sent = inbox.packets.room_for(most);
  Departure* const departures = kLogged ? scratch_->departures.room_for(most) : nullptr;
  Queue* const accounts = &queues_[node.first_port];
  const Fifo<Packet>::Reader packets = queue.packets.reader();
  const Pace pace = port.pace;
  const Nanos delay = port.delay;
  const Hop peer_hop = port.peer_hop;
  const std::int64_t kmin_bytes = queue.kmin_bytes;
  Nanos free_at = port.busy_until;
  std::int64_t behind = queue.bytes;
  std::uint32_t count = 0;
  for (; count < most; ++count) {
    const Packet& packet = packets[count];
    const Moment arrived = packet.when;
    const std::uint16_t bytes = packet.bytes;
    const Nanos start = std::max(free_at, arrived.time());
    if (start >= before) break;
    if constexpr (kLogged) {
      departures[count] = {start, free_at, std::uint32_t{node.first_port} + arrived.hop(), bytes, index};
    } else {
      accounts[arrived.hop()].held -= bytes;
    }
    free_at = start + pace.time_for(bytes);
    behind -= bytes;
    sent[count] = packet;
    sent[count].when = Moment(free_at + delay, arrived.phase(), peer_hop);
    if (behind > kmin_bytes) [[unlikely]]
      on_leaving_a_deep_queue(index, sent[count], behind);
  }
  if (count == 0) return 0;

  inbox.earliest = std::min(inbox.earliest, sent[0].when.time());
  inbox.packets.resize(inbox.packets.size() + count);
  if constexpr (kLogged) {
    scratch_->departures.resize(scratch_->departures.size() + count);
  } else {
    node.held -= queue.bytes - behind;
  }
  port.busy_until = free_at;
  port.wire_bytes += queue.bytes - behind;
  queue.bytes = behind;
  queue.packets.pop(count);
  return count;
}

inline void Station::on_leaving_a_deep_queue(PortIndex index, Packet& packet, std::int64_t behind) {
  PortDetails& port = details_[index];
  ++irregularities_;
  if (!port.marking.marks(behind, draw(port.seed + packet.sequence, packet.when.time()))) return;
  ++port.counters.ecn_marks;
  if (packet.kind == Packet::Kind::kData) packet.flags |= Packet::kCongested;
}

inline Account Station::account(std::uint32_t queue) const {
  return {queues_[queue].held, headrooms_[queue].used, headrooms_[queue].pausing};
}

// The packet has been charged. If it is dropped, that is undone.
[[gnu::noinline]] inline bool Station::admit_near_threshold(Node& node, Packet& packet) {
  const PortIndex port = node.first_port + packet.when.hop();
  const std::uint32_t index = queue_of(port, packet.traffic_class);
  const BufferRule& rule = details_[port].buffer;
  Queue& in = queues_[index];
  Headroom& headroom = headrooms_[index];
  if (!rule.pauses_in_place_of_dropping &&
      headroom.used + headroom.at_risk + packet.bytes > rule.headroom_bytes) {
    const Nanos now = packet.when.time();
    in.held -= packet.bytes;
    node.held -= packet.bytes;
    for (PortIndex other = node.first_port; other < node.first_port + node.ports; ++other)
      serve(other, now, now);
    const std::int64_t free = settle_buffer(node, &packet, now);
    if (rule.overflows(account(index), free, packet.bytes)) {
      ++details_[port].counters.drops;
      ++irregularities_;
      packet.bytes = 0;
      return false;
    }
    in.held += packet.bytes;
    node.held += packet.bytes;
  }
  headroom.at_risk += packet.bytes;
  in.near_threshold = node.near_threshold = true;
  return true;
}

// Goes through the arrivals up to `arrivals_end` and the departures before `before` in the order of time, and
// gives what is then free. Within a nanosecond, arrivals come first.
[[gnu::noinline]] inline std::int64_t Station::settle_buffer(Node& node, const Packet* arrivals_end,
                                                             Nanos before) {
  Scratch& scratch = *scratch_;
  const std::span<const Packet> arrivals(std::exchange(scratch.first_unsettled, arrivals_end), arrivals_end);
  const auto most = static_cast<std::uint32_t>(arrivals.size() + scratch.departures.size());
  BufferChange* const changes = scratch.changes.room_for(most);
  std::uint32_t count = 0;
  Nanos from = before;
  for (const Packet& packet : arrivals) {
    if (packet.bytes == 0) continue;
    const std::uint32_t index = queue_of(node.first_port + packet.when.hop(), packet.traffic_class);
    queues_[index].held -= packet.bytes;
    from = std::min(from, packet.when.time());
    changes[count++] = {Moment(packet.when.time(), Moment::kStart, 0), packet.bytes, index};
  }
  for (const Departure& left : scratch.departures) {
    if (left.start >= before || left.account == kNoAccount) continue;
    node.held -= left.bytes;
    from = std::min(from, left.start);
    changes[count++] = {Moment(left.start, Moment::kControl, left.port - node.first_port), -left.bytes,
                        left.account};
  }
  BufferChange* const sorted = scratch.sorted_changes.room_for(count);
  const auto for_each = [&](auto visit) { std::for_each(changes, changes + count, visit); };
  if (count != 0) scratch.sorter.sort(count, from, before + 1, for_each, sorted);

  const std::uint32_t first = queue_of(node.first_port, 0);
  const std::uint32_t end = first + node.ports * classes_;
  std::int64_t free = node.pool_bytes;
  for (std::uint32_t index = first; index < end; ++index) free -= account(index).shared_use();
  for (const BufferChange& change : std::span(sorted, count)) {
    Queue& in = queues_[change.account];
    if (!in.near_threshold) {
      free += Account::shared_part(in.held) - Account::shared_part(in.held + change.bytes);
      in.held += change.bytes;
      continue;
    }
    const BufferRule& rule = details_[change.account / classes_].buffer;
    Account changed = account(change.account);
    change.bytes > 0 ? rule.charge(changed, free, change.bytes) : rule.release(changed, free, -change.bytes);
    in.held = changed.held;
    headrooms_[change.account].used = changed.in_headroom;
    if (std::exchange(headrooms_[change.account].pausing, changed.pausing) != changed.pausing)
      send_frame(change.account, change.when.time());
  }

  node.near_threshold = false;
  for (std::uint32_t index = first; index < end; ++index) {
    headrooms_[index].at_risk = 0;
    queues_[index].near_threshold = headrooms_[index].pausing || headrooms_[index].used != 0;
    node.near_threshold |= queues_[index].near_threshold;
  }
  const Departure* const kept =
      std::remove_if(scratch.departures.begin(), scratch.departures.end(),
                     [before](const Departure& left) { return left.start < before; });
  scratch.departures.resize(static_cast<std::uint32_t>(kept - scratch.departures.begin()));
  return free;
}

// A frame waits for the packet that is being sent.
[[gnu::noinline]] inline void Station::send_frame(std::uint32_t queue, Nanos now) {
  const auto index = static_cast<PortIndex>(queue / classes_);
  Port& port = ports_[index];
  const Batch<Departure>& departures = scratch_->departures;
  const Departure* const next =
      std::find_if(departures.begin(), departures.end(),
                   [&](const Departure& left) { return left.port == index && left.start >= now; });
  const Nanos start = std::max(now, next != departures.end() ? next->port_was_free : port.busy_until);
  const Nanos arrival = start + port.pace.time_for(kPfcFrameBytes) + port.delay;
  port.wire_bytes += kPfcFrameBytes;
  ++details_[index].counters.pfc_frames;
  port.peer_inbox->push(arrival) =
      Packet{.when = Moment(arrival, Moment::kFrame, port.peer_hop),
             .kind = headrooms_[queue].pausing ? Packet::Kind::kPause : Packet::Kind::kResume,
             .traffic_class = static_cast<std::uint8_t>(queue % classes_ & kMaxTrafficClass)};
}

}  // namespace cnuas::predict
