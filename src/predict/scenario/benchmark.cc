#include "predict/scenario/benchmark.h"

#include <numeric>

namespace cnuas::predict {
namespace {

void add_to_every_rank(Plan& plan, Operation operation, std::vector<Group> groups) {
  operation.grouping = static_cast<std::uint32_t>(plan.groupings.size());
  for (const Group& group : groups) {
    for (const NodeId rank : group.ranks) {
      plan.programs[plan.program_of_rank[rank]].add(
          {.activity = Activity::kCommunication,
           .operation = static_cast<std::uint32_t>(plan.operations.size())});
    }
  }
  plan.groupings.emplace_back(std::move(groups));
  plan.operations.push_back(std::move(operation));
}

}  // namespace

Plan benchmark_plan(Pattern pattern, std::int64_t bytes, std::uint32_t ranks, const Topology& topology) {
  Plan plan{.programs = std::vector<Program>(topology.gpus),
            .program_of_rank = std::vector<NodeId>(topology.gpus)};
  std::iota(plan.program_of_rank.begin(), plan.program_of_rank.end(), 0);
  const Operation operation{.name = std::string(kCollectiveNames[static_cast<std::size_t>(pattern)]),
                            .place = "the benchmark",
                            .pattern = pattern,
                            .bytes = bytes};
  if (pattern != Pattern::kSendRecv) {
    add_to_every_rank(plan, operation,
                      {{.ranks = {plan.program_of_rank.begin(), plan.program_of_rank.begin() + ranks}}});
    return plan;
  }
  for (NodeId rank = 0; rank < ranks; ++rank)
    add_to_every_rank(plan, operation, {{.ranks = {rank, (rank + 1) % ranks}}});
  return plan;
}

Method method_of(const Experiment& benchmark) {
  const Operation& operation = benchmark.plan.operations.front();
  const Communicator communicator(benchmark.plan.groups_of(operation).front().ranks,
                                  Wiring(benchmark.topology));
  return choose_method(operation.pattern, operation.bytes, communicator, benchmark.network.nccl.value());
}

Timing timing_of(const Experiment& benchmark, const Result& result, Duration launch_time) {
  if (result.status != Result::Status::kFinished) throw Failure("the run is stuck: {}", result.stuck_reason);
  const Operation& operation = benchmark.plan.operations.front();
  const double ranks = benchmark.plan.groups_of(operation).front().size();
  const bool whole = operation.pattern == Pattern::kBroadcast || operation.pattern == Pattern::kSendRecv;
  const double on_the_bus =
      whole ? 1 : (operation.pattern == Pattern::kAllReduce ? 2 : 1) * (ranks - 1) / ranks;
  const Nanos time = launch_time.count() + result.finish;
  const double bandwidth = static_cast<double>(operation.bytes) / static_cast<double>(time);
  return {operation.bytes, time, method_of(benchmark), bandwidth, bandwidth * on_the_bus, result.estimate};
}

}  // namespace cnuas::predict
