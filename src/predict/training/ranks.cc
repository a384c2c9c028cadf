#include "predict/training/ranks.h"

#include <cmath>

namespace cnuas::predict {
namespace {

constexpr std::size_t kMaxRecordedSteps = 400'000;

}  // namespace

Ranks::Ranks(const Plan& plan, const Topology& topology, Network& network, ExchangeMaker* maker)
    : plan_(plan),
      topology_(topology),
      network_(network),
      maker_(maker),
      ranks_(topology.gpus),
      operation_times_(plan.operations.size()) {
  if (network.settings().nccl) nccl_ = std::make_unique<NcclScheduler>(plan, topology, network.settings());
  std::size_t all_steps = 0;
  for (NodeId rank = 0; rank < ranks_.size(); ++rank) all_steps += plan.program(rank).steps.size();
  const std::size_t stride = std::bit_ceil(all_steps / kMaxRecordedSteps + 1);

  for (NodeId rank = 0; rank < ranks_.size(); ++rank) {
    const Program& program = plan.program(rank);
    Rank& state = ranks_[rank];
    state.steps_left = static_cast<std::uint32_t>(program.steps.size());
    state.streams.resize(program.streams);
    if (ranks_left_ % stride == 0 || plan.compute_slowdown.contains(rank))
      state.times.resize(program.steps.size());
    if (program.steps.empty()) {
      state.finish = 0;
    } else {
      ++ranks_left_;
    }
    for (std::uint32_t step = 0; step < program.steps.size(); ++step) {
      if (program.steps[step].predecessors == 0) make_ready(rank, step);
    }
  }
}

void Ranks::schedule(Nanos delay, std::uint32_t step, const Message& message) {
  events_.push_back({now_ + delay, events_made_++, step, message});
  std::push_heap(events_.begin(), events_.end(), std::greater<>());
}

void Ranks::run_through(Nanos time) {
  while (next_event() <= time) {
    std::pop_heap(events_.begin(), events_.end(), std::greater<>());
    const Event event = events_.back();
    events_.pop_back();
    now_ = event.time;
    if (event.step != Step::kNone) {
      end(event.message.source, event.step);
    } else {
      network_.launch(now_ - lag_, event.message);
      meetings_[event.message.tag.exchange].exchange->on_launched(event.message.tag);
    }
  }
}

void Ranks::on_notice(const Notice& notice) {
  run_through(notice.time + lag_);
  now_ = notice.time + lag_;
  const Message::Tag& tag = network_.flow(notice.flow).message.tag;
  Exchange& exchange = *meetings_[tag.exchange].exchange;
  if (notice.kind == Notice::Kind::kSent) {
    exchange.on_sent(tag);
  } else {
    exchange.on_acknowledged(tag);
  }
}

void Ranks::make_ready(NodeId rank, std::uint32_t step) {
  Rank& state = ranks_[rank];
  if (!state.times.empty()) state.times[step].ready = now_;
  const std::uint32_t stream = plan_.program(rank).steps[step].stream;
  if (stream != Step::kNone && std::exchange(state.streams[stream].busy, true)) {
    state.streams[stream].waiting.push_back(step);
  } else {
    begin(rank, step);
  }
}

// Once an estimate has skipped anything, the order within a nanosecond no longer matters. So delays that
// follow one another then take one event.
void Ranks::wait(NodeId rank, std::uint32_t step) {
  const std::vector<Step>& steps = plan_.program(rank).steps;
  const auto slow = plan_.compute_slowdown.find(rank);
  Rank& state = ranks_[rank];
  for (Nanos delay = 0;; step = steps[step].successors.front()) {
    const Step& details = steps[step];
    const bool slowed = slow != plan_.compute_slowdown.end() && details.activity == Activity::kCompute;
    delay += slowed ? std::llround(static_cast<double>(details.duration) * slow->second) : details.duration;
    const Step* next = lag_ > 0 && details.stream == Step::kNone && details.successors.size() == 1
                           ? &steps[details.successors.front()]
                           : nullptr;
    if (next == nullptr || next->operation != Step::kNone || next->stream != Step::kNone ||
        next->predecessors > 1)
      return schedule(delay, step, {.source = rank});
    --state.steps_left;
    if (state.times.empty()) continue;
    state.times[step].end = now_ + delay;
    state.times[details.successors.front()] = {now_ + delay, now_ + delay};
  }
}

void Ranks::begin(NodeId rank, std::uint32_t step) {
  const Step& details = plan_.program(rank).steps[step];
  if (!ranks_[rank].times.empty()) ranks_[rank].times[step].begin = now_;
  if (details.operation == Step::kNone) return wait(rank, step);
  const Grouping::Seat seat = plan_.groupings[plan_.operations[details.operation].grouping].seat_of(rank);
  Meeting& meeting = meetings_[find_meeting(details.operation, seat.group)];
  meeting.visits[seat.member] = {step, now_};
  OperationTimes& times = operation_times_[details.operation];
  times.first_begin = std::min(times.first_begin, now_);
  meeting.exchange->start(seat.member);
}

void Ranks::end(NodeId rank, std::uint32_t step) {
  const Program& program = plan_.program(rank);
  const Step& details = program.steps[step];
  Rank& state = ranks_[rank];
  if (!state.times.empty()) state.times[step].end = now_;
  if (--state.steps_left == 0) {
    state.finish = now_;
    --ranks_left_;
  }
  if (details.stream != Step::kNone) {
    Stream& stream = state.streams[details.stream];
    stream.busy = !stream.waiting.empty();
    if (stream.busy) {
      const auto next = plan_.newest_first ? stream.waiting.end() - 1 : stream.waiting.begin();
      const std::uint32_t chosen = *next;
      stream.waiting.erase(next);
      begin(rank, chosen);
    }
  }
  for (const std::uint32_t successor : details.successors) {
    if (const std::uint32_t needed = program.steps[successor].predecessors; needed > 1) {
      if (++state.predecessors_done[successor] < needed) continue;
      state.predecessors_done.erase(successor);
    }
    make_ready(rank, successor);
  }
}

const Group& Ranks::group_of(const Meeting& meeting) const {
  return plan_.groups_of(plan_.operations[meeting.operation])[meeting.group];
}

std::uint32_t Ranks::find_meeting(std::uint32_t operation, std::uint32_t group) {
  Meeting meeting{operation, group};
  if (const auto known = meeting_by_key_.find(meeting.key()); known != meeting_by_key_.end())
    return known->second;
  if (free_meetings_.empty()) {
    free_meetings_.push_back(static_cast<std::uint32_t>(meetings_.size()));
    meetings_.emplace_back();
  }
  const std::uint32_t id = free_meetings_.back();
  free_meetings_.pop_back();
  meeting.members_left = group_of(meeting).size();
  meeting.visits.resize(meeting.members_left);
  meetings_[id] = std::move(meeting);
  open_meeting(id);
  return id;
}

void Ranks::open_meeting(std::uint32_t id) {
  Meeting& meeting = meetings_[id];
  meeting_by_key_[meeting.key()] = id;
  const Exchange::Setting setting{
      this,       id,          &plan_.operations[meeting.operation],    &group_of(meeting), meeting.group,
      &topology_, nccl_.get(), network_.settings().send_latency.count()};
  meeting.exchange = maker_ != nullptr ? maker_->make(setting) : Exchange::make(setting);
}

void Ranks::release(Nanos launch_delay, const Message& message) {
  schedule(launch_delay, Step::kNone, message);
}

// The step ends in an event of its own, so that the exchange is not entered again, or replaced, from inside.
void Ranks::complete(std::uint32_t exchange, std::uint32_t member, Nanos not_before) {
  const Nanos end = std::max(now_, not_before);
  Meeting& meeting = meetings_[exchange];
  const NodeId rank = group_of(meeting).ranks[member];
  const Nanos took = end - std::exchange(meeting.visits[member].begin, kNoTime);
  if (OperationTimes& times = operation_times_[meeting.operation]; took > times.longest) {
    times.longest = took;
    times.slowest_rank = rank;
  }
  schedule(end - now_, meeting.visits[member].step, {.source = rank});
  if (--meeting.members_left == 0) {
    meeting_by_key_.erase(meeting.key());
    free_meetings_.push_back(exchange);
  }
}

std::string Ranks::whereabouts(NodeId rank) const {
  std::string places;
  for (const Meeting& meeting : meetings_) {
    for (std::uint32_t member = 0; member < meeting.visits.size(); ++member) {
      if (meeting.visits[member].begin != kNoTime && group_of(meeting).ranks[member] == rank)
        places += (places.empty() ? "" : " and in ") + plan_.operations[meeting.operation].describe();
    }
  }
  return places;
}

std::string Ranks::explain_wait(const std::optional<Network::StuckFlow>& stuck) const {
  if (stuck) {
    const Message& message = stuck->message;
    const NodeId waiter = topology_.is_gpu(message.destination) ? message.destination
                          : topology_.is_gpu(message.source)
                              ? message.source
                              : group_of(meetings_[message.tag.exchange]).ranks.front();
    return fmt::format("rank {} waits in {} for the message of {} bytes from {} to {}: {}", waiter,
                       plan_.operations[meetings_[message.tag.exchange].operation].describe(), message.bytes,
                       topology_.node_name(message.source), topology_.node_name(message.destination),
                       stuck->reason);
  }
  for (const Meeting& meeting : meetings_) {
    const auto first_that = [&](auto condition) {
      return static_cast<std::size_t>(std::find_if(meeting.visits.begin(), meeting.visits.end(), condition) -
                                      meeting.visits.begin());
    };
    const std::size_t waiter = first_that([](const Visit& visit) { return visit.begin != kNoTime; });
    const std::size_t absent = first_that([](const Visit& visit) { return visit.step == Step::kNone; });
    if (waiter == meeting.visits.size() || absent == meeting.visits.size()) continue;
    const std::vector<NodeId>& ranks = group_of(meeting).ranks;
    return fmt::format(
        "rank {} waits in {} for the first message of rank {}, which cannot start it because it waits in {}; "
        "{}",
        ranks[waiter], plan_.operations[meeting.operation].describe(), ranks[absent],
        whereabouts(ranks[absent]),
        plan_.newest_first ? "SimAI's newest-first queue lets ranks take collectives in different orders, so "
                             "set data_queue to fifo"
                           : "order the two with 'after', or give them different streams");
  }
  return "no rank waits for a message";
}

void Ranks::archive(Archive& archive) {
  archive(now_, events_made_, events_, ranks_left_, meetings_, free_meetings_, operation_times_);
  for (Rank& rank : ranks_) {
    archive(rank.steps_left, rank.finish, rank.streams, rank.times);
    archive.as_list<std::pair<std::uint32_t, std::uint32_t>>(rank.predecessors_done);
  }
  if (archive.restoring()) meeting_by_key_.clear();
  for (std::uint32_t id = 0; id < meetings_.size(); ++id) {
    if (meetings_[id].members_left == 0) continue;
    if (archive.restoring()) open_meeting(id);
    meetings_[id].exchange->archive(archive);
  }
}

}  // namespace cnuas::predict
