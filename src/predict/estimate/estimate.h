// A run's times from a part of its packets, with a confidence interval.
//
// Collectives that repeat are sampled (sampler.h), and those too large for that are timed in slices
// (slices.h). A run that has neither is simulated whole, and its interval has no width.
#pragma once

#include "predict/training/simulation.h"

namespace cnuas::predict {

// About how many packets between servers an estimate simulates at most.
inline constexpr double kPacketBudget = 75e6;

// Throws InputError if links fail or flap during the run. A result that is stuck, or that `observers` have
// stopped, has no estimate and is good only for saying so.
Result estimate(const Experiment& experiment, const EngineOptions& options,
                const Simulation::Observers& observers = {}, double budget = kPacketBudget);

}  // namespace cnuas::predict
