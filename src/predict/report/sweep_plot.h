#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict {

struct SweepChart {
  std::string title;
  std::map<std::size_t, Nanos> time_by_run;  // in the grid's order; not empty
};

// The times of a sweep's runs, as SVG. The last of `axes` goes across, and each
// combination of the others is a line. A run that did not finish has no point.
std::string sweep_plot(const std::vector<std::vector<Setting>>& axes, const std::vector<SweepChart>& charts);

}  // namespace cnuas::predict
