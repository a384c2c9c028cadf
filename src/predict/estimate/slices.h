// Collectives too large to simulate whole. They are run at a small portion of their size, and then at twice
// that, and so on. Each two portions give a straight line, and so a forecast for the whole.
#pragma once

#include <array>

#include "predict/estimate/census.h"

namespace cnuas::predict {

struct Slices {
  // A series' first meeting, whose connections are new, and each later one.
  using Times = std::array<double, 2>;

  std::vector<bool> of_family;
  std::vector<Times> times;    // by series
  std::vector<Times> margins;  // by family, as shares of the times
  double mean_margin = 0;      // weighted by time
  double packets_simulated = 0;
  // Whether the last slice lasted long enough to show what congestion control does, or had no congestion.
  bool settled = true;

  // Larger slices would add little.
  bool is_good() const { return settled && mean_margin <= 0.01; }
};

// Of the families that `chosen` marks, within about `budget` packets. Gives nothing if a slice gets stuck or
// is stopped.
std::optional<Slices> time_slices(const Experiment& experiment, const Census& census,
                                  const std::vector<bool>& chosen, double budget,
                                  const EngineOptions& options, const Simulation::Observers& observers);

}  // namespace cnuas::predict
