#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict {

// The finish times of a sweep's runs, in the grid's order, as SVG. The last of `axes` goes across, and each
// combination of the others is a line. A run that did not finish has no point.
std::string sweep_plot(const std::vector<std::vector<Setting>>& axes,
                       const std::map<std::size_t, Nanos>& finish_by_run);

}  // namespace cnuas::predict
