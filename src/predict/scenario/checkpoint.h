// A checkpoint file is three lines (the format and its version, the digest of the scenario's identity, and
// the digest of the rest) and then the simulation's Archive.
#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict {

std::string make_checkpoint(const Scenario& scenario, Simulation& simulation);

struct Checkpoint {
  std::string path;
  int version = 0;
  std::string identity;  // its digest
  std::string state;

  // What a run that named no fidelity had when this version was made.
  Fidelity unnamed_fidelity() const { return version == 1 ? Fidelity::kSimai : Fidelity::kNccl; }
};

Checkpoint read_checkpoint(const std::string& path);
// `simulation` must not have run yet.
void restore_checkpoint(Checkpoint checkpoint, const Scenario& scenario, Simulation& simulation);

}  // namespace cnuas::predict
