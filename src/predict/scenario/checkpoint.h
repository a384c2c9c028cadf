// A checkpoint file is three lines (the format and its version, the digest of the scenario's identity, and
// the digest of the rest) and then the simulation's Archive.
#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict {

std::string make_checkpoint(const Scenario& scenario, Simulation& simulation);
// `simulation` must not have run yet.
void restore_checkpoint(const std::string& path, const Scenario& scenario, Simulation& simulation);

}  // namespace cnuas::predict
