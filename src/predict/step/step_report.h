#pragma once

#include "predict/step/step_run.h"

namespace cnuas::predict::step {

// The numbers of a run, as text, under the names that the JSON and a sweep's columns have.
std::vector<std::string> step_figure_names();
std::vector<std::string> step_figures(const StepRun& run);

std::string step_json(const StepRun& run);
std::string step_summary(const StepRun& run);

}  // namespace cnuas::predict::step
