// A station's switches. Only station.cc includes this.
//
// The shared buffer ties a switch's ports together, but only near a threshold. So a turn first charges every
// arrival and releases nothing, which can only overstate the use. If no account comes near its threshold even
// so, the order did not matter. Otherwise the turn's arrivals and departures are gone through again in the
// order of time, by the rules of switch_rules.h. That can wait until the ports are served, because a PFC
// frame delays no other packet. Only a packet that might be dropped makes the switch catch up at once.
#pragma once

#include "predict/network/station_link.h"
#include "predict/network/station_prefetch.h"

namespace cnuas::predict {

// A deep queue asks for no more room at the far end than this at a time.
inline constexpr std::uint32_t kPacketsAtOnce = 32;

// Charges and queues arrivals for as long as nothing else is to be done, and gives the first that it leaves.
// Nearly all of a large run passes through this loop, which is by itself so that it stays in registers.
template <bool kPrefetch>
[[gnu::noinline]] Packet* queue_plain_arrivals(Node& node, Queue* queues, Packet* packet, const Packet* end) {
  std::int64_t least_free = node.pool_bytes - node.held;
  for (; packet != end; ++packet) {
    if (kPrefetch && end - packet > kArrivalsAhead) {
      if (Route route = packet[kArrivalsAhead].route; route.has_packed_hop()) {
        const Fifo<Packet>& packets = queues[route.take_packed_hop()].packets;
        packets.prefetch_from(packets.size() + 1, 1);
      }
    }
    Route rest = packet->route;
    if (!rest.has_packed_hop()) break;
    Queue& out = queues[rest.take_packed_hop()];
    Queue& in = queues[packet->when.hop()];
    const std::int64_t bytes = packet->bytes;
    if (out.stepwise || out.packets.full() || in.held + bytes >= (least_free - bytes) >> in.threshold_shift)
      break;
    least_free -= bytes;
    in.held += bytes;
    out.bytes += bytes;
    (out.packets.push_where_there_is_room() = *packet).route = rest;
  }
  node.held = node.pool_bytes - least_free;
  return packet;
}

inline void Station::forward(Node& node, std::span<Packet> arrivals) {
  Queue* const queues = &queues_[queue_of(node.first_port, 0)];
  const auto queue_plain = beyond_cache_ ? queue_plain_arrivals<true> : queue_plain_arrivals<false>;
  const Packet* const end = arrivals.data() + arrivals.size();
  for (Packet* packet = arrivals.data(); (packet = queue_plain(node, queues, packet, end)) != end; ++packet) {
    const Hop hop = find_hop(node, *packet);
    if (hop == kDeliver) {
      packet->bytes = 0;  // it is charged to no account
      continue;
    }
    if (trims_ && !trim_to_fit(node.first_port + hop, *packet)) continue;
    Queue& in = queues[packet->when.hop() * classes_ + packet->traffic_class];
    in.held += packet->bytes;
    node.held += packet->bytes;
    if (in.held < (node.pool_bytes - node.held) >> in.threshold_shift || admit_near_threshold(node, *packet))
      enqueue(node.first_port + hop, *packet);
  }
}

// A packet that ends here may turn into its ACK.
inline Hop Station::find_hop(Node& node, Packet& packet) {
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

// Sends what leaves a port before `before`, up to kPacketsAtOnce, if the port is not stepwise. `on_leaving`
// sees each packet in the queue and on the link, with the time when it starts and the one when the port came
// free.
template <typename OnLeaving>
inline std::uint32_t send_from_fifo(Port& port, Queue& queue, Nanos before, OnLeaving on_leaving) {
  const std::uint32_t most = std::min(queue.packets.size(), kPacketsAtOnce);
  Inbox& inbox = *port.peer_inbox;
  Packet* const first = inbox.packets.room_for(most);
  Fifo<Packet>::Reader packets = queue.packets.reader();
  const Moment from_start(port.delay, Moment::kStart, port.peer_hop);
  Nanos free_at = port.busy_until;
  std::int64_t sent_bytes = 0;
  Packet* sent = first;
  for (; sent != first + most; ++sent, ++packets.head) {
    const Packet& packet = packets[0];
    const Nanos start = std::max(free_at, packet.when.time());
    if (start >= before) break;
    const Nanos was_free = std::exchange(free_at, start + port.pace.time_for(packet.bytes));
    sent_bytes += packet.bytes;
    prefetch(&packets[kPacketsAhead]);
    prefetch(sent, kPacketsAhead);
    (*sent = packet).when = from_start.later_by(free_at).in_phase_of(packet.when);
    on_leaving(packet, *sent, start, was_free);
  }
  const auto count = static_cast<std::uint32_t>(sent - first);
  if (count == 0) return 0;
  inbox.earliest = std::min(inbox.earliest, first->when.time());
  inbox.packets.resize(inbox.packets.size() + count);
  port.busy_until = free_at;
  port.wire_bytes += sent_bytes;
  queue.bytes -= sent_bytes;
  queue.packets.pop(count);
  return count;
}

// For a queue that can neither mark nor pass its peak, in a switch that is near no threshold.
[[gnu::noinline]] inline void drain_plainly(Port& port, Queue& queue, Queue* accounts, Nanos before) {
  const auto release = [=](const Packet& packet, Packet&, Nanos, Nanos) {
    accounts[packet.when.hop()].held -= packet.bytes;
  };
  while (send_from_fifo(port, queue, before, release) == kPacketsAtOnce) {
  }
}

// The queue also has packets that arrive after those that leave it, so its true depth has to be worked out.
[[gnu::noinline]] inline void Station::drain(Node& node, PortIndex index, Nanos before) {
  Port& port = ports_[index];
  Queue& queue = queues_[index];
  for (bool more = !queue.paused; more && queue.bytes != 0 && port.busy_until < before;) {
    Batch<Departure>& departures = scratch_->departures;
    Departure* departure = departures.room_for(kPacketsAtOnce);
    const auto log = [&, first_port = node.first_port](const Packet& packet, Packet&, Nanos start,
                                                       Nanos was_free) {
      *departure++ = {start, was_free, std::uint32_t{first_port} + packet.when.hop(), packet.bytes, index};
    };
    std::uint32_t count = 0;
    if (queue.bytes <= queue.plain_up_to) {
      count = send_from_fifo(port, queue, before, log);
    } else {
      const Fifo<Packet>::Reader packets = queue.packets.reader();
      const std::uint32_t size = queue.packets.size();
      std::uint32_t arrived = size;
      std::int64_t depth = queue.bytes;
      const Nanos first_start = std::max(port.busy_until, packets[0].when.time());
      for (; arrived != 0 && packets[arrived - 1].when.time() >= first_start; --arrived)
        depth -= packets[arrived - 1].bytes;
      std::int64_t peak = 0;
      count = send_from_fifo(
          port, queue, before, [&](const Packet& packet, Packet& sent, Nanos start, Nanos was_free) {
            log(packet, sent, start, was_free);
            for (; arrived != size && packets[arrived].when.time() < start; ++arrived)
              depth += packets[arrived].bytes;
            peak = std::max(peak, depth);
            depth -= packet.bytes;
            // Below zero, the packet found the port free.
            if (const std::int64_t behind = std::max<std::int64_t>(depth, 0); behind > queue.kmin_bytes)
              on_leaving_a_deep_queue(index, sent, behind);
          });
      note_depth(index, queue, peak);
    }
    departures.resize(departures.size() + count);
    more = count == kPacketsAtOnce;
  }
}

inline void Station::on_leaving_a_deep_queue(PortIndex index, Packet& packet, std::int64_t behind) {
  PortDetails& port = details_[index];
  if (port.reports_load) [[unlikely]] {
    const Nanos start = packet.when.time() - port.delay - ports_[index].pace.time_for(packet.bytes);
    if ((packet.flags & Packet::kCarriesTelemetry) != 0)
      table_->extensions[packet.flow].telemetry.add(packet.note,
                                                    {start, port.reported_bytes, behind, port.rate});
    port.reported_bytes += packet.bytes;
    if (behind <= port.marking.kmin_bytes) return;
  }
  ++irregularities_;
  if (!port.marking.marks(behind, draw(port.seed + packet.sequence, packet.when.time()))) return;
  ++port.counters.ecn_marks;
  if (packet.kind == Packet::Kind::kData) packet.flags |= Packet::kCongested;
}

// For a packet that is not yet charged. False if it is dropped.
[[gnu::noinline]] inline bool Station::trim_to_fit(PortIndex index, Packet& packet) {
  PortDetails& port = details_[index];
  const TrimmingRule& rule = port.trimming;
  if (packet.kind != Packet::Kind::kData || rule.queue_bytes == 0) return true;
  if ((packet.flags & Packet::kTrimmed) == 0) {
    serve_before(index, packet.when);
    const std::int64_t queued = queues_[queue_of(index, packet.traffic_class)].bytes;
    if (!rule.may_trim(queued, packet.bytes)) return true;
    ++irregularities_;
    if (!rule.trims(queued, packet.bytes, draw(port.seed - packet.sequence, packet.when.word()))) return true;
    rule.trim(packet);
    ++port.counters.trimmed_packets;
  }
  if (rule.admits_header(port.headers_until, packet.when.time(), ports_[index].pace.time_for(packet.bytes)))
    return true;
  ++details_[switch_->first_port + packet.when.hop()].counters.drops;
  packet.bytes = 0;
  return false;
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
