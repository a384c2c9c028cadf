#include "predict/network/steady_state.h"

namespace cnuas::predict {
namespace {

// These three affect only how much is saved.
constexpr std::uint32_t kPacketsWorthSearching = 48;
constexpr std::uint32_t kPacketsBetweenLooks = 16;
constexpr std::uint32_t kFirstSearchChecks = 24;

std::uint64_t changes_in(SteadyState::Stations stations) {
  std::uint64_t changes = 0;
  for (const Station* station : stations) changes += station->changes();
  return changes;
}

// All of the past is the same to the engine.
Nanos from_now(Nanos time, Nanos now) { return time == kNoTime ? kNoTime : std::max<Nanos>(0, time - now); }

void delay(Nanos& time, Nanos by) {
  if (time != kNoTime) time += by;
}

// The start of a description: what takes no look at packets or flows.
void describe_briefly(const Port& port, Nanos now, std::vector<std::int64_t>& words) {
  words.insert(
      words.end(),
      {from_now(port.busy_until, now), from_now(port.wake_at, now), from_now(port.timeout_at, now),
       port.free_event_pending, port.paused, port.pausing, port.last_frame_was_pause, port.frames_waiting,
       port.last_served, port.ingress_bytes, port.headroom_used, port.arriving.size(), port.queue.size()});
}

}  // namespace

void SteadyState::reset(Nanos now) {
  anchor_ = nullptr;
  period_ = 0;
  next_check_ = now + 1;
}

void SteadyState::check(Stations stations, Nanos now) {
  if (anchor_ == nullptr || changes_in(stations) != reference_changes_) {
    anchor_ = find_anchor(stations, now);
    if (anchor_ == nullptr) return;
    reference_changes_ = changes_in(stations);
    ports_.clear();
    checks_left_ = 0;
    checks_allowed_ = kFirstSearchChecks;
  } else if (!ports_.empty() && matches_reference(now)) {
    return count_periods(now);
  } else if (checks_left_-- == 0) {
    take_reference(stations, now);
    checks_left_ = checks_allowed_;
    checks_allowed_ += checks_allowed_ / 2;
  }

  // Just after the anchor's next event: an instant that the state alone decides.
  Nanos next = anchor_->busy_until >= now ? anchor_->busy_until : kNoTime;
  if (next == kNoTime && !anchor_->arriving.empty()) next = anchor_->arriving.front().time;
  if (next == kNoTime) next = anchor_->wake_at;
  if (next == kNoTime) {
    for (const Station* station : stations) next = std::min(next, station->next_event());
  }
  next_check_ = next == kNoTime ? kNoTime : next + 1;
}

// Gives a sending port if every flow is long and has never been slowed, and otherwise sets when to look
// again.
const Port* SteadyState::find_anchor(Stations stations, Nanos now) {
  const Port* anchor = nullptr;
  const Port& any = stations.front()->ports().front();
  next_check_ =
      now + kPacketsBetweenLooks * (1 + time_to_send(table_->transports[0].payload_bytes, any.rate));
  for (const Station* station : stations) {
    if (station->has_flows_to_start()) return nullptr;
    for (const Port& port : station->ports()) {
      for (const FlowId flow : port.flows) {
        const Sender& sender = table_->senders[flow];
        if (sender.over()) continue;
        if (sender.packets - sender.next < kPacketsWorthSearching || sender.dcqcn.has_seen_congestion())
          return nullptr;
        if (anchor == nullptr) anchor = &port;
      }
    }
  }
  return anchor;
}

void SteadyState::describe(const Port& port, Nanos now, std::vector<std::int64_t>& words) const {
  describe_briefly(port, now, words);
  const auto describe_packet = [&](const Packet& packet, std::int64_t detail) {
    const std::int64_t ahead =
        packet.is_pfc() ? 0 : std::int64_t{packet.sequence} - table_->senders[packet.flow].acked;
    words.insert(words.end(), {detail, packet.flow, ahead, packet.route.word(), packet.bytes,
                               static_cast<std::int64_t>(packet.kind), packet.flags});
  };
  for (std::uint32_t i = 0; i < port.arriving.size(); ++i)
    describe_packet(port.arriving[i].packet, port.arriving[i].time - now);
  for (std::uint32_t i = 0; i < port.queue.size(); ++i)
    describe_packet(port.queue[i].packet, port.queue[i].ingress);
  for (const FlowId flow : port.flows) {
    const Sender& sender = table_->senders[flow];
    const Receiver& receiver = table_->receivers[flow];
    words.push_back(flow);
    if (sender.over()) continue;
    // A congested flow's timers are not described, so the time itself stands in for them and never matches.
    words.insert(words.end(), {sender.next - sender.acked, sender.furthest - sender.acked,
                               receiver.expected - sender.acked, from_now(sender.next_allowed, now),
                               from_now(sender.deadline, now), sender.timeouts,
                               sender.next % table_->transports[sender.transport].ack_every_packets,
                               sender.dcqcn.has_seen_congestion() ? now : -1,
                               sender.packet_gap != 0 ? sender.next_ready - now : 0});
  }
}

void SteadyState::take_reference(Stations stations, Nanos now) {
  reference_time_ = now;
  reference_.clear();
  ports_.clear();
  acked_.clear();
  last_difference_ = 0;
  for (Station* station : stations) {
    for (Port& port : station->ports()) {
      const std::size_t begin = reference_.size();
      describe(port, now, reference_);
      ports_.push_back({&port, begin, reference_.size(), port.counters});
      for (const FlowId flow : port.flows) {
        if (!table_->senders[flow].over()) acked_.emplace_back(flow, table_->senders[flow].acked);
      }
    }
  }
  std::sort(acked_.begin(), acked_.end());
}

// The port that differed last time most likely differs again, which makes a failed check cheap.
bool SteadyState::matches_reference(Nanos now) {
  for (std::size_t seen = 0; seen < ports_.size(); ++seen) {
    const Seen& before = ports_[last_difference_];
    scratch_.clear();
    describe_briefly(*before.port, now, scratch_);
    if (!std::equal(scratch_.begin(), scratch_.end(), reference_.data() + before.begin)) return false;
    scratch_.clear();
    describe(*before.port, now, scratch_);
    if (!std::equal(scratch_.begin(), scratch_.end(), reference_.data() + before.begin,
                    reference_.data() + before.end))
      return false;
    last_difference_ = (last_difference_ + 1) % ports_.size();
  }
  return true;
}

void SteadyState::count_periods(Nanos now) {
  std::int64_t periods = kNoTime;
  for (auto& [flow, acked] : acked_) {
    const Sender& sender = table_->senders[flow];
    acked = sender.acked - acked;
    if (acked != 0) periods = std::min(periods, (std::int64_t{sender.packets} - 1 - sender.furthest) / acked);
  }
  reset(now);
  if (periods < 1 || periods == kNoTime) return;
  found_at_ = now;
  period_ = now - reference_time_;
  periods_ = periods;
}

Nanos SteadyState::jump(Stations stations, Nanos time) {
  const std::int64_t periods = std::min(periods_, (time - found_at_) / period_);
  const Nanos by = periods * period_;
  const auto packets_gained = [&](FlowId flow) {
    const auto found =
        std::lower_bound(acked_.begin(), acked_.end(), std::pair<FlowId, std::uint32_t>{flow, 0});
    return static_cast<std::uint32_t>(found != acked_.end() && found->first == flow ? periods * found->second
                                                                                    : 0);
  };
  const auto renumber = [&](Packet& packet) {
    if (!packet.is_pfc()) packet.sequence += packets_gained(packet.flow);
  };

  for (const Seen& before : ports_) {
    Port& port = *before.port;
    port.counters.add(PortCounters(port.counters), before.counters, periods);
    for (Nanos* moment : {&port.busy_until, &port.wake_at, &port.timeout_at}) delay(*moment, by);
    for (std::uint32_t i = 0; i < port.arriving.size(); ++i) {
      port.arriving[i].time += by;
      renumber(port.arriving[i].packet);
    }
    for (std::uint32_t i = 0; i < port.queue.size(); ++i) renumber(port.queue[i].packet);
  }
  for (const auto& [flow, per_period] : acked_) {
    Sender& sender = table_->senders[flow];
    for (std::uint32_t* count :
         {&sender.next, &sender.acked, &sender.furthest, &table_->receivers[flow].expected})
      *count += static_cast<std::uint32_t>(periods * per_period);
    delay(sender.next_allowed, by);
    delay(sender.next_ready, by);
    delay(sender.deadline, by);
  }
  for (Station* station : stations) station->restart_at(found_at_ + by);
  reset(found_at_ + by);
  return found_at_ + by;
}

}  // namespace cnuas::predict
