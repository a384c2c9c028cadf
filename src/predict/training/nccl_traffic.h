// Who sends how much to whom in each of NCCL's algorithms.
#pragma once

#include "predict/training/nccl_tuning.h"
#include "predict/training/plan.h"

namespace cnuas::predict {

struct Edge {
  NodeId from = 0;
  NodeId to = 0;
  double bytes = 0;               // of data, without the protocol's flags
  std::uint32_t connections = 1;  // that share the bytes, if they cross the fabric
};

// Two nodes have at most one edge in each direction.
std::vector<Edge> traffic_of(const Operation& operation, const Group& group, std::uint32_t group_index,
                             const Communicator& communicator, const Method& method, const Topology& topology,
                             const Wiring& wiring, const NcclSettings& settings);

}  // namespace cnuas::predict
