// A job from named values. The command line, a sweep, a preset and a config.json all speak in these names.
#pragma once

#include "predict/scenario/scenario.h"
#include "predict/step/job.h"

namespace cnuas::predict::step {

struct Parameter {
  // A switch is "true" or "false". On the command line it is --NAME, or --no-NAME if it is usually on.
  enum class Kind : std::uint8_t { kValue, kSwitchUsuallyOff, kSwitchUsuallyOn };

  std::string_view name;
  std::string_view help;
  std::string_view value_name = "N";
  Kind kind = Kind::kValue;
};

const std::vector<Parameter>& job_parameters();

// A later setting wins, and any wins over those that "model" stands for. Throws InputError for values that
// contradict one another; whether the layout divides is for complete_layout.
Job read_job(const std::vector<Setting>& settings, Notes& notes);

}  // namespace cnuas::predict::step
