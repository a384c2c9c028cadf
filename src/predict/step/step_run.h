// A step on a system, from the settings that ask for it.
#pragma once

#include "predict/scenario/scenario.h"
#include "predict/step/site.h"
#include "predict/step/step.h"

namespace cnuas::predict::step {

struct StepRun {
  Site site;
  Job job;
  StepPrediction prediction;
  std::optional<Estimate> estimate;
  Notes notes;

  double tokens_per_second() const;
  // The model's operations a second on each GPU, and their share of its bf16 peak.
  double flops_per_gpu(Masked masked) const;
  double mfu(Masked masked) const { return flops_per_gpu(masked) / site.system.gpu.bf16_flops; }
};

// Those of a job, "system", "lab", "seed", and the keys of a system file.
std::vector<std::string_view> setting_names();
// The files that the settings name, even if they would be refused.
std::vector<std::string> input_files(const std::vector<Setting>& settings);
// Throws InputError, or Failure if a collective gets stuck.
StepRun run_step(const Request& request, bool estimated);

}  // namespace cnuas::predict::step
