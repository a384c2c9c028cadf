// The cluster that a job runs on, and how long each of its collectives takes there.
#pragma once

#include "predict/step/transfer.h"
#include "predict/system/system.h"
#include "predict/training/simulation.h"

namespace cnuas::predict::step {

struct Site {
  System system;
  std::optional<Topology> lab;  // without one, the system's fabric is sized to the job
  std::int64_t ranks = 0;
  std::int64_t ranks_per_domain = 0;  // they take its first GPUs
  std::uint64_t seed = 1;
  Routing routing = Routing::kEcmp;
  std::uint32_t queue_pairs = 1;

  std::int64_t domain_gpus() const { return lab ? lab->gpus_per_server : system.server.gpus; }
  // From the first GPU to the last rank's, idle ones included.
  std::int64_t gpus_spanned() const;
};

// The transfer alone, in its slowest groups and those beside them.
Experiment experiment_for(const Site& site, const Transfer& transfer);

}  // namespace cnuas::predict::step
