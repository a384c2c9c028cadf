// One collective by itself, as nccl-tests times it.
#pragma once

#include "predict/training/simulation.h"

namespace cnuas::predict {

// By Pattern.
inline const std::vector<std::string_view> kCollectiveNames = {"all-reduce", "all-gather", "reduce-scatter",
                                                               "all-to-all", "broadcast",  "send-recv"};

// GPUs 0 to `ranks` - 1 take part. In a send-recv each sends to the next and receives from the one before.
Plan benchmark_plan(Pattern pattern, std::int64_t bytes, std::uint32_t ranks, const Topology& topology);

struct Timing {
  std::int64_t bytes = 0;
  Nanos time = 0;
  Method method;
  // In 10^9 bytes a second.
  double algorithm_bandwidth = 0;
  double bus_bandwidth = 0;
  std::optional<Estimate> estimate;
};

// How NCCL would run the operation of a benchmark's plan.
Method method_of(const Experiment& benchmark);
// Throws Failure if the run got stuck.
Timing timing_of(const Experiment& benchmark, const Result& result, Duration launch_time);

}  // namespace cnuas::predict
