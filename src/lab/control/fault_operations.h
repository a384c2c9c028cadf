// `cnuas fault`.
#pragma once

#include "lab/control/plan_description.h"

namespace cnuas::lab {

// In the order of rdma::FaultReport::State.
inline constexpr std::array<std::string_view, 3> kFaultStateNames{"waiting", "active", "over"};

// What a fault has done so far.
struct FaultCounts {
  std::uint64_t seen = 0, dropped = 0, corrupted = 0, duplicated = 0, reordered = 0, delayed = 0;
  std::uint64_t link_downs = 0, failed_verbs = 0, broken_qps = 0;
};

struct FaultStatus {
  Inline<PlannedFault> planned;
  std::uint32_t id = 0;
  OneOf<kFaultStateNames> state;
  FaultCounts counters;
};

struct FaultList {
  std::vector<FaultStatus> faults;
};

struct ClearedFaults {
  std::vector<FaultStatus> cleared;
};

}  // namespace cnuas::lab
