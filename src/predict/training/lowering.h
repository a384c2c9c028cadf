// From a trace to a plan.
#pragma once

#include "predict/training/groups.h"

namespace cnuas::predict {

enum class Fidelity {
  kSimai,     // SimAI as it runs: one pipeline stage, and what it would hang on is refused
  kMegatron,  // real pipeline stages, and none of SimAI's faults
  kNccl,      // what NCCL and Megatron do on real clusters
};
inline const std::vector<std::string_view> kFidelities = {"simai", "megatron", "nccl"};
enum class PipelineSchedule { kGpipe, kOneForwardOneBackward };

struct LoweringOptions {
  Fidelity fidelity = Fidelity::kSimai;
  PipelineSchedule schedule = PipelineSchedule::kGpipe;
  bool nvls = false;
  bool pxn = false;
  bool broadcast = false;  // SimAI counts BROADCAST as NONE
  bool newest_first = true;
  std::optional<ExpertRouting> routing;  // with only the seed, experts, topk, tokens and skew set
};

// NCCL runs a stream's collectives in order, and Megatron's pipelines are 1F1B.
inline LoweringOptions usual_options(Fidelity fidelity) {
  return {.fidelity = fidelity,
          .broadcast = fidelity == Fidelity::kNccl,
          .newest_first = fidelity != Fidelity::kNccl};
}
inline PipelineSchedule usual_schedule(Fidelity fidelity, const Trace& trace) {
  return fidelity == Fidelity::kNccl && trace.pp > 1 ? PipelineSchedule::kOneForwardOneBackward
                                                     : PipelineSchedule::kGpipe;
}

struct LoweringCounts {
  std::int64_t collectives = 0;
  std::int64_t forward_sizes_raised = 0;
  std::int64_t elided = 0;
  std::int64_t in_hang_window = 0;
};

// The operation of each column of each record, or Step::kNone.
using OperationsByRecord = std::vector<std::array<std::uint32_t, 3>>;

// Adds the trace's collectives to `plan` under SimAI's size rules. In collectives.cc.
OperationsByRecord add_collectives(const Trace& trace, const Topology& topology, const Transport& transport,
                                   const Parallelism& parallelism, const LoweringOptions& options, Plan& plan,
                                   LoweringCounts& counts, Notes& notes);

Plan lower_trace(const Trace& trace, const Topology& topology, const Transport& transport,
                 const LoweringOptions& options, LoweringCounts& counts, Notes& notes);

// The size that a column's collective runs with.
std::int64_t effective_bytes(const Trace& trace, const Trace::Record& record, Phase phase);

}  // namespace cnuas::predict
