#include "predict/network/steady_state.h"

namespace cnuas::predict {
namespace {

// These affect only how much is saved.
constexpr std::uint32_t kPacketsWorthSearching = 48;
constexpr std::uint32_t kPacketsBetweenLooks = 16;
constexpr std::uint32_t kMostDoublings = 4;
constexpr std::uint32_t kFirstSearchChecks = 24;

std::uint64_t sum_over(SteadyState::Stations stations, std::uint64_t (Station::*count)() const) {
  std::uint64_t sum = 0;
  for (const Station* station : stations) sum += (station->*count)();
  return sum;
}

// All of the past is the same to the engine.
Nanos from_now(Nanos time, Nanos now) { return time == kNoTime ? kNoTime : std::max<Nanos>(0, time - now); }

void delay(Nanos& time, Nanos by) {
  if (time != kNoTime) time += by;
}

}  // namespace

void SteadyState::reset(Nanos now) {
  anchor_station_ = nullptr;
  period_ = 0;
  looks_in_vain_ = 0;
  next_check_ = now + 1;
}

void SteadyState::check(Stations stations, Nanos now) {
  if (anchor_station_ == nullptr || sum_over(stations, &Station::changes) != reference_changes_) {
    if (!find_anchor(stations, now)) return;
    reference_changes_ = sum_over(stations, &Station::changes);
    parts_.clear();
    checks_left_ = 0;
    checks_allowed_ = kFirstSearchChecks;
  } else if (!parts_.empty() && matches_reference(now)) {
    return count_periods(now);
  } else if (checks_left_ > 0) {
    --checks_left_;
  } else if (const std::uint64_t work = sum_over(stations, &Station::work_done);
             work >= next_reference_at_work_) {
    take_reference(stations, now);
    next_reference_at_work_ = work + reference_.size();
    checks_left_ = checks_allowed_;
    checks_allowed_ += checks_allowed_ / 2;
  }

  // Just after the anchor's next event: an instant that the state alone decides.
  Nanos next = anchor_station_->ports_[anchor_].busy_until;
  if (next < now)
    next = std::min(anchor_station_->node_of(anchor_).mailbox.earliest(),
                    anchor_station_->details_[anchor_].wake_at);
  if (next == kNoTime) {
    for (const Station* station : stations) next = std::min(next, station->next_event());
  }
  next_check_ = next == kNoTime ? kNoTime : next + 1;
}

// Finds a sending port if every flow is long and regular, and otherwise sets when to look again.
bool SteadyState::find_anchor(Stations stations, Nanos now) {
  anchor_station_ = nullptr;
  Station* found = nullptr;
  const PortDetails& any = stations.front()->ports().front();
  // Each look cuts a turn short, so joined stations look less and less often.
  const std::uint32_t doublings = stations.size() > 1 ? std::min(looks_in_vain_++, kMostDoublings) : 0;
  next_check_ = now + (kPacketsBetweenLooks << doublings) *
                          (1 + time_to_send(table_->transports[0].payload_bytes, any.rate));
  const std::uint64_t irregularities = sum_over(stations, &Station::irregularities);
  if (std::exchange(irregularities_seen_, irregularities) != irregularities) return false;
  for (Station* station : stations) {
    if (station->has_flows_to_start()) return false;
    for (PortIndex port = 0; port < station->port_count(); ++port) {
      if (!station->ports_[port].has_flows) continue;
      for (const Rota& rota : station->rotas().subspan(station->queue_of(port, 0), station->classes_)) {
        for (const FlowId flow : rota.flows()) {
          const Sender& sender = table_->senders[flow];
          if (sender.over()) continue;
          if (sender.packets - sender.next < kPacketsWorthSearching || !is_regular(flow)) return false;
          if (found != nullptr) continue;
          found = station;
          anchor_ = sender.port;
        }
      }
    }
  }
  anchor_station_ = found;
  return found != nullptr;
}

bool SteadyState::is_regular(FlowId flow) const {
  const Sender& sender = table_->senders[flow];
  return !sender.route.is_chosen_on_the_way() &&
         transport::is_regular(sender, table_->receivers[flow], table_->transports[sender.transport]);
}

// The start of a description: what takes no look at packets or flows. A port's `timeout_at` is left out,
// because nothing happens then unless a flow's deadline has come.
void SteadyState::describe_briefly(const Part& part, Nanos now, Words& words) {
  if (part.node != nullptr) return words.push_back(from_now(part.node->mailbox.earliest(), now));
  const Station& station = *part.station;
  const Port& port = station.ports_[part.port];
  words.insert(words.end(), {from_now(port.busy_until, now), from_now(port.look_at, now),
                             from_now(station.details_[part.port].wake_at, now)});
  for (auto index = station.queue_of(part.port, 0); index < station.queue_of(part.port, station.classes_);
       ++index) {
    const Queue& queue = station.queues_[index];
    const Headroom& headroom = station.headrooms_[index];
    words.insert(words.end(), {queue.paused, queue.held, queue.packets.size(), headroom.used,
                               headroom.pausing, station.rotas_[index].last_served()});
  }
}

void SteadyState::describe(const Packet& packet, std::int64_t detail, Words& words) const {
  const std::int64_t ahead =
      packet.belongs_to_a_flow() ? std::int64_t{packet.sequence} - table_->senders[packet.flow].acked : 0;
  words.insert(words.end(), {detail, packet.when.hop(), packet.flow, ahead, packet.note,
                             static_cast<std::int64_t>(packet.route.word()), packet.bytes,
                             static_cast<std::int64_t>(packet.kind), packet.flags, packet.traffic_class});
}

void SteadyState::describe_flow(FlowId flow, Nanos now, Words& words) const {
  const Sender& sender = table_->senders[flow];
  words.push_back(flow);
  if (sender.over()) return;
  // Not all of an irregular flow is described, so the time itself stands in for the rest and never matches.
  words.insert(words.end(),
               {sender.next - sender.acked, sender.furthest - sender.acked,
                table_->receivers[flow].expected - sender.acked,
                sender.held_back ? from_now(sender.next_allowed, now) : 0, from_now(sender.deadline, now),
                sender.timeouts, sender.next % table_->transports[sender.transport].ack_every_packets,
                is_regular(flow) ? -1 : now, sender.rate_limited ? sender.next_ready - now : 0});
}

void SteadyState::describe(const Part& part, Nanos now, Words& words) const {
  describe_briefly(part, now, words);
  if (part.node != nullptr) {
    for (const Packet& packet : part.node->mailbox.gather())
      describe(packet, packet.when.time() - now, words);
    return;
  }
  const Station& station = *part.station;
  for (auto index = station.queue_of(part.port, 0); index < station.queue_of(part.port, station.classes_);
       ++index) {
    const Fifo<Packet>& packets = station.queues_[index].packets;
    for (std::uint32_t i = 0; i < packets.size(); ++i) describe(packets[i], 0, words);
    for (const FlowId flow : station.rotas_[index].flows()) describe_flow(flow, now, words);
  }
}

void SteadyState::take_reference(Stations stations, Nanos now) {
  reference_time_ = now;
  reference_.clear();
  parts_.clear();
  acked_.clear();
  last_difference_ = 0;
  for (Station* station : stations) {
    for (PortIndex port = 0; port < station->port_count(); ++port) {
      parts_.push_back({.station = station,
                        .port = port,
                        .counters = station->recent_counters(port),
                        .before_loss = station->details_[port].before_loss});
    }
    for (Node& node : station->nodes_) parts_.push_back({.station = station, .node = &node});
    for (const Rota& rota : station->rotas()) {
      for (const FlowId flow : rota.flows()) {
        if (!table_->senders[flow].over()) acked_.emplace_back(flow, table_->senders[flow].acked);
      }
    }
  }
  for (Part& part : parts_) {
    part.begin = reference_.size();
    describe(part, now, reference_);
    part.end = reference_.size();
  }
  std::sort(acked_.begin(), acked_.end());
}

// The part that differed last time most likely differs again, which makes a failed check cheap.
bool SteadyState::matches_reference(Nanos now) {
  for (std::size_t seen = 0; seen < parts_.size(); ++seen) {
    const Part& part = parts_[last_difference_];
    scratch_.clear();
    describe_briefly(part, now, scratch_);
    if (!std::equal(scratch_.begin(), scratch_.end(), reference_.data() + part.begin)) return false;
    scratch_.clear();
    describe(part, now, scratch_);
    if (!std::equal(scratch_.begin(), scratch_.end(), reference_.data() + part.begin,
                    reference_.data() + part.end))
      return false;
    last_difference_ = (last_difference_ + 1) % parts_.size();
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
  for (Part& part : parts_) {
    const std::int64_t left = part.node == nullptr ? part.station->details_[part.port].before_loss : 0;
    if ((part.before_loss -= left) != 0) periods = std::min(periods, left / part.before_loss);
  }
  reset(now);
  if (periods < 1 || periods == kNoTime) return;
  found_at_ = now;
  next_reference_at_work_ = 0;
  period_ = now - reference_time_;
  periods_ = std::min(periods, (Moment::kLatest - now) / period_);
}

Nanos SteadyState::jump(Stations stations, Nanos time) {
  const std::int64_t periods = std::min(periods_, (time - found_at_) / period_);
  const Nanos by = periods * period_;
  const auto move = [&](Packet& packet) {
    packet.when = packet.when.moved_to(packet.when.time() + by);
    const auto found =
        std::lower_bound(acked_.begin(), acked_.end(), std::pair<FlowId, std::uint32_t>{packet.flow, 0});
    if (packet.belongs_to_a_flow() && found != acked_.end() && found->first == packet.flow)
      packet.sequence += static_cast<std::uint32_t>(periods * found->second);
  };

  for (const Part& part : parts_) {
    if (part.node != nullptr) {
      std::ranges::for_each(part.node->mailbox.gather(), move);
      continue;
    }
    Port& port = part.station->ports_[part.port];
    PortDetails& details = part.station->details_[part.port];
    details.counters.add(part.station->recent_counters(part.port), part.counters, periods);
    details.before_loss -= periods * part.before_loss;
    for (Nanos* moment : {&port.busy_until, &port.look_at, &details.wake_at, &details.timeout_at})
      delay(*moment, by);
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
  for (Station* station : stations) {
    for (Queue& queue : station->queues_) {
      for (std::uint32_t i = 0; i < queue.packets.size(); ++i) move(queue.packets[i]);
    }
    station->restart_at(found_at_ + by);
  }
  reset(found_at_ + by);
  return found_at_ + by;
}

}  // namespace cnuas::predict
