// A checkpoint says which run it is of, and how far that got. Runs are deterministic, so that alone is enough
// to resume with any later engine, by running again to its time. The saved state only spares that work.
//
//   cnuas-checkpoint 2
//   the digest of the scenario's identity
//   the digest of all that follows
//   unnamed_fidelity FIDELITY
//   time_ns TIME
//   state_revision REVISION
//   the simulation's Archive
//
// Version 1 has the first three lines, and then an Archive of revision 1, which begins with the time.
#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict {

// Raise it with every change to what an `archive` lists, or to a rule that moves results. A state of another
// revision is not read.
inline constexpr std::int64_t kStateRevision = 3;

std::string make_checkpoint(const Scenario& scenario, Simulation& simulation);

struct Checkpoint {
  std::string path;
  std::string identity;                          // its digest
  Fidelity unnamed_fidelity = Fidelity::kSimai;  // what the run had, if it named none
  Nanos time = 0;
  std::optional<std::string> state;  // if this engine can read it
};

Checkpoint read_checkpoint(const std::string& path);
// `simulation` must not have run yet. Without a state it stays at its start.
void restore_checkpoint(Checkpoint checkpoint, const Scenario& scenario, Simulation& simulation);

}  // namespace cnuas::predict
