// From the ranks' Chakra files to a plan.
#pragma once

#include "predict/import/chakra_file.h"
#include "predict/training/plan.h"

namespace cnuas::predict {

// For a kernel that gives its operations and bytes, and no duration.
struct Roofline {
  double operations_per_ns = 0;
  double bytes_per_ns = 0;
};

// There may be more `gpus` than ranks. The plan's groups have no rings yet. Throws InputError, by rank and
// node, for a cycle and for ranks that disagree.
Plan plan_for_chakra(const std::vector<ChakraRank>& ranks, std::uint32_t gpus,
                     const std::optional<Roofline>& roofline, Notes& notes);

}  // namespace cnuas::predict
