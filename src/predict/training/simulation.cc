#include "predict/training/simulation.h"

namespace cnuas::predict {

Simulation::Simulation(const Experiment& experiment, const EngineOptions& options, ExchangeMaker* maker)
    : experiment_(experiment),
      maker_(maker),
      network_(experiment.topology, experiment.network, options),
      ranks_(experiment.plan, experiment.topology, network_, maker) {}

Result Simulation::run(Nanos cutoff, const Observers& observers) {
  while (true) {
    const Nanos next = next_event();
    if (next == kNoTime) return collect(false);
    if (next >= cutoff) {
      if (now_ < cutoff) run_window(cutoff - 1, cutoff, observers);
      return collect(true);
    }
    if (maker_ != nullptr && maker_->pauses_network()) {
      run_without_network(next);
    } else {
      run_window(next, cutoff, observers);
    }
    if (observers.on_progress && !observers.on_progress(now_)) return collect(true);
  }
}

Nanos Simulation::next_event() const {
  const Nanos in_network = maker_ != nullptr && maker_->pauses_network() ? kNoTime : network_.next_activity();
  return std::min(ranks_.next_event(), in_network == kNoTime ? kNoTime : in_network + ranks_.lag());
}

void Simulation::run_without_network(Nanos time) {
  ranks_.add_lag(time - std::exchange(now_, time));
  ranks_.run_through(time);
}

void Simulation::run_window(Nanos from, Nanos cutoff, const Observers& observers) {
  ranks_.run_through(from);
  // Beside a long send latency the launch delay gains little, and costs every node a turn for the remainder.
  const bool is_long = experiment_.network.send_latency.count() >= 100 * kLaunchDelay;
  const Nanos first_unknown_launch = std::min(ranks_.next_event(), from + (is_long ? 0 : kLaunchDelay));
  now_ = std::min(cutoff, first_unknown_launch + experiment_.network.send_latency.count());
  for (const Notice& notice : network_.advance(now_ - ranks_.lag())) {
    if (notice.kind == Notice::Kind::kAcknowledged) {
      last_ack_ = notice.time + ranks_.lag();
      if (observers.on_flow) observers.on_flow(network_.flow(notice.flow), notice.time);
    }
    ranks_.on_notice(notice);
  }
  ranks_.run_through(now_ - 1);
}

Result Simulation::collect(bool stopped) {
  network_.settle();
  Result result{.end = last_ack_,
                .last_ack = last_ack_,
                .traffic = network_.traffic(),
                .ports = network_.port_counters(),
                .operations = ranks_.operation_times()};
  for (NodeId rank = 0; rank < experiment_.topology.gpus; ++rank) {
    const Nanos finish = result.finish_by_rank.emplace_back(ranks_.finish_time(rank));
    if (finish != kNoTime) result.end = std::max(result.end, finish);
    if (rank == 0 || !ranks_.step_times(rank).empty()) result.steps[rank] = ranks_.step_times(rank);
    for (const StepTimes& times : ranks_.step_times(rank)) {
      if (times.begin != kNoTime) result.end = std::max(result.end, times.begin);
    }
  }
  result.finish = experiment_.network.nccl ? result.last_rank_finish() : result.finish_by_rank[0];
  for (const auto& [rank, times] : result.steps) {
    if (experiment_.network.nccl && result.finish_by_rank[rank] > result.finish_by_rank[result.main_rank])
      result.main_rank = rank;
  }
  for (const PortCounters& port : result.ports) result.totals.add(port);
  if (!ranks_.finished() && stopped) {
    result.status = Result::Status::kStopped;
    result.end = now_;
  } else if (!ranks_.finished()) {
    result.status = Result::Status::kStuck;
    const auto stuck = network_.oldest_open_flow();
    result.stuck_reason = ranks_.explain_wait(stuck);
    if (stuck) result.end = std::max(result.end, stuck->gave_up_at + ranks_.lag());
  }
  result.history = network_.history(result.end);
  return result;
}

void Simulation::archive(Archive& archive) { archive(now_, last_ack_, network_, ranks_); }

}  // namespace cnuas::predict
