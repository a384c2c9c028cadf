#include "predict/report/sweep_plot.h"

#include <fmt/format.h>

#include "predict/formats/plot.h"

namespace cnuas::predict {

std::string sweep_plot(const std::vector<std::vector<Setting>>& axes,
                       const std::map<std::size_t, Nanos>& finish_by_run) {
  const std::vector<Setting>& across = axes.back();
  std::vector<std::string> other_names;
  for (std::size_t axis = 0; axis + 1 < axes.size(); ++axis) other_names.push_back(axes[axis].front().name);
  Plot empty{
      .title = "When the last rank finishes",
      .subtitle = other_names.empty() ? "" : fmt::format("A line for each {}", fmt::join(other_names, ", ")),
      .x = {.label = across.front().name},
      .y = {.label = "simulated time", .dimension = &nanos_units()}};
  for (const Setting& setting : across) empty.x.categories.push_back(setting.value);
  // Plots that are to be compared need one scale.
  for (const auto& [run, finish] : finish_by_run)
    empty.y.reach = std::max(empty.y.reach, static_cast<double>(finish));

  std::vector<Plot> plots{empty};
  std::optional<std::size_t> line;
  for (const auto& [run, finish] : finish_by_run) {
    if (std::exchange(line, run / across.size()) != run / across.size()) {
      if (plots.back().series.size() == Plot::kMaxSeries) plots.push_back(empty);
      std::vector<std::string> values(other_names.size());
      for (std::size_t axis = values.size(), rest = run / across.size(); axis-- > 0;
           rest /= axes[axis].size())
        values[axis] = axes[axis][rest % axes[axis].size()].value;
      plots.back().series.push_back(
          {.label = fmt::format("{}", fmt::join(values, ", ")), .joined = true, .dotted = true});
    }
    plots.back().series.back().points.push_back(
        {static_cast<double>(run % across.size()), static_cast<double>(finish)});
  }
  return plots_svg(plots);
}

}  // namespace cnuas::predict
