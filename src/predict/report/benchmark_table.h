// What `sim bench` prints.
#pragma once

#include "predict/scenario/benchmark.h"
#include "predict/scenario/scenario.h"

namespace cnuas::predict {

// In the form of nccl-tests: the heading, a row for each size, and the mean.
std::string benchmark_heading(const Scenario& scenario, std::uint32_t ranks, bool estimated);
std::string benchmark_row(Pattern pattern, std::uint32_t ranks, const Timing& timing);
std::string benchmark_ending(const std::vector<Timing>& timings);

std::string benchmark_json(const Scenario& scenario, std::uint32_t ranks, const std::vector<Timing>& timings);

}  // namespace cnuas::predict
