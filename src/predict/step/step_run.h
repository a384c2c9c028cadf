// A step on a system, from the settings that ask for it.
#pragma once

#include "predict/scenario/scenario.h"
#include "predict/step/step.h"

namespace cnuas::predict::step {

struct StepRun {
  System system;
  Job job;
  StepPrediction prediction;
  Notes notes;
};

// Those of a job, "system", "seed", and the keys of a system file.
std::vector<std::string_view> setting_names();
// The files that the settings name, even if they would be refused.
std::vector<std::string> input_files(const std::vector<Setting>& settings);
// Throws InputError, or Failure if a collective gets stuck.
StepRun run_step(const std::vector<Setting>& settings);

// Simulates the transfer alone on a cluster of `gpus`, in its slowest groups and those beside them.
double simulate_transfer(const System& system, std::int64_t gpus, std::uint64_t seed,
                         const Transfer& transfer);

}  // namespace cnuas::predict::step
