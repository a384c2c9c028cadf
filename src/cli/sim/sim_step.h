// `cnuas sim step`, and what a sweep of steps shares with it.
#pragma once

#include "cli/sim/sim_request.h"

namespace cnuas::cli {

// `options`, and then those for a model and its layout that are not among them.
std::vector<Option> with_job_options(std::vector<Option> options);
// Whether a sweep is given a model. If so, refuses the options that belong to a trace.
bool sweeps_steps(const Arguments& arguments);
// From those, --system, --lab, --seed and --set.
predict::Request read_step_request(const Arguments& arguments);

Command sim_step_command();

}  // namespace cnuas::cli
