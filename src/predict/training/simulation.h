#pragma once

#include <functional>

#include "predict/training/ranks.h"

namespace cnuas::predict {

// All that decides a result.
struct Experiment {
  Topology topology;
  NetworkSettings network;
  Plan plan;
};

// How far to trust a time that was estimated.
struct Estimate {
  Nanos margin = 0;  // on each side
  // Between servers: about as many as the exact run has, and those that were simulated.
  double packets = 0;
  double packets_simulated = 0;
  Notes notes;

  Nanos low(Nanos time) const { return std::max<Nanos>(0, time - margin); }
  Nanos high(Nanos time) const { return time + margin; }
};

struct Result {
  enum class Status { kFinished, kStopped, kStuck };

  Status status = Status::kFinished;
  std::string stuck_reason;
  Nanos end = 0;  // the cutoff, or else when the last rank or flow got anywhere
  Nanos last_ack = 0;
  std::vector<Nanos> finish_by_rank;  // kNoTime for a rank that has not finished
  Traffic traffic;
  PortCounters totals;
  std::vector<PortCounters> ports;                 // by PortId
  std::map<NodeId, std::vector<StepTimes>> steps;  // of rank 0 and as many others as is reasonable
  std::vector<OperationTimes> operations;
  History history;
  // The rank whose times stand for the run: under `nccl` the slowest of those in `steps`, and otherwise 0.
  NodeId main_rank = 0;
  Nanos finish = 0;  // of the last rank under `nccl`, and otherwise of rank 0
  // Of `finish`. With it, `traffic`, `totals` and `ports` have only what was simulated, and there is no
  // history.
  std::optional<Estimate> estimate;

  Nanos last_rank_finish() const { return *std::max_element(finish_by_rank.begin(), finish_by_rank.end()); }
};

// Runs the ranks and the network in turns. Whatever a rank does reaches the network one send latency later at
// the soonest, so the network can run that far ahead by itself.
class Simulation {
 public:
  struct Observers {
    std::function<void(const Flow&, Nanos acknowledged)> on_flow;
    // Called often. Returning false stops the run early, in a state that can be saved.
    std::function<bool(Nanos now)> on_progress;
  };

  // `experiment` and `maker` must outlive the simulation. With a `maker`, it cannot be saved.
  Simulation(const Experiment& experiment, const EngineOptions& options, ExchangeMaker* maker = nullptr);

  // Simulates what happens before `cutoff`. It can be called again with a later one.
  Result run(Nanos cutoff = kNoTime, const Observers& observers = {});
  Nanos now() const { return now_; }
  Nanos last_ack() const { return last_ack_; }
  Traffic traffic_so_far() const { return network_.traffic(); }
  // A count of what the engine has really simulated, which the shortcuts lower.
  std::uint64_t work_done() const { return network_.work_done(); }
  void archive(Archive& archive);

 private:
  Nanos next_event() const;
  void run_without_network(Nanos time);
  void run_window(Nanos from, Nanos cutoff, const Observers& observers);
  Result collect(bool stopped);

  const Experiment& experiment_;
  ExchangeMaker* maker_;
  Network network_;
  Ranks ranks_;
  Nanos now_ = 0;
  Nanos last_ack_ = 0;
};

}  // namespace cnuas::predict
