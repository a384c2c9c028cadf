// How reports give an estimate's confidence interval.
#pragma once

#include "predict/training/simulation.h"

namespace cnuas::predict {

// "95% confidence interval 1.2 ms to 1.3 ms; 12% of the packets between servers were simulated"
std::string describe(const Estimate& estimate, Nanos time);
// The member "estimate" of a JSON object.
std::string estimate_json(const Estimate& estimate, Nanos time);
// The columns that a sweep adds.
inline const std::vector<std::string> kEstimateColumns = {"estimate_low_ns", "estimate_high_ns"};

}  // namespace cnuas::predict
