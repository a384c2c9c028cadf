#pragma once

#include "predict/training/plan.h"

namespace cnuas::predict {

// A plan in which only the `kept` operations run, in the order and with the overlaps that they had. All else
// that a rank does shrinks to the delays between those. Operations keep their numbers.
Plan excerpt_of(const Plan& plan, const std::vector<bool>& kept);

}  // namespace cnuas::predict
