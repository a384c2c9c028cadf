// How ranks are dealt into tensor-, data- and expert-parallel groups, and their rings.
#pragma once

#include "predict/training/plan.h"

namespace cnuas::predict {

// Each stage owns a contiguous block of ranks, and groups stay inside it.
struct Parallelism {
  std::uint32_t gpus = 0;
  std::uint32_t tp = 1;
  std::uint32_t ep = 1;
  std::uint32_t stages = 1;

  std::uint32_t ranks_per_stage() const { return gpus / stages; }
  std::uint32_t dp() const { return ranks_per_stage() / tp; }
  std::uint32_t group_size(Activity kind) const;
};

// A group that has the same count of members on each of its servers gets that many channels; any other gets
// one.
Grouping form_groups(const Parallelism& parallelism, Activity kind, const Topology& topology);
// Each rank of stage `from` with its counterpart in stage `to`.
Grouping pair_stages(const Parallelism& parallelism, std::uint32_t from, std::uint32_t to);

bool spans_servers(const Group& group, const Topology& topology);
bool is_evenly_spread(const Group& group, const Topology& topology);

}  // namespace cnuas::predict
