#pragma once

#include <functional>

#include "predict/training/trace.h"

namespace cnuas::predict::step {

// A collective that a step repeats, in groups of `members` ranks that are `stride` apart. All such groups run
// it at the same time. A send goes from a group's first member to its second.
struct Transfer {
  std::string_view purpose;  // "TP", "dispatch"
  Pattern pattern = Pattern::kAllReduce;
  std::int64_t members = 0;
  std::int64_t stride = 1;
  std::int64_t bytes = 0;       // the whole buffer
  bool between_stages = false;  // then a group may start in any stage, and not only in every other

  auto operator<=>(const Transfer&) const = default;
};

// In nanoseconds, for the slowest rank.
using TransferTimer = std::function<double(const Transfer&)>;

}  // namespace cnuas::predict::step
