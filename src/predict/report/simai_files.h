// The two result files that SimAI writes, in its formats.
#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict {

// ncclFlowModel_EndToEnd.csv, for a rank 0 that finished.
std::string end_to_end_csv(const TraceWorkload& workload, const Plan& plan, const Result& result);

// The flow-completion-time file, a line at a time.
class FctFormatter {
 public:
  explicit FctFormatter(const Experiment& experiment)
      : experiment_(experiment), router_(experiment.topology) {}

  std::string line(const Flow& flow, Nanos acknowledged);

 private:
  const Experiment& experiment_;
  Router router_;
  std::unordered_map<std::uint64_t, Router::Distance> distances_;  // by the two nodes and the transport
};

// When the flow of one of its lines was acknowledged, or nothing if it is no such line.
std::optional<Nanos> acknowledged_at(std::string_view fct_line);

}  // namespace cnuas::predict
