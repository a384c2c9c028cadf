#include "predict/report/sweep_plot.h"

#include <fmt/format.h>

#include "predict/formats/plot.h"

namespace cnuas::predict {
namespace {

Plot plot_of(const std::vector<std::vector<Setting>>& axes, const SweepChart& chart) {
  const std::vector<Setting>& across = axes.back();
  std::vector<std::string> other_names;
  for (std::size_t axis = 0; axis + 1 < axes.size(); ++axis) other_names.push_back(axes[axis].front().name);
  Plot plot{
      .title = chart.title,
      .subtitle = other_names.empty() ? "" : fmt::format("A line for each {}", fmt::join(other_names, ", ")),
      .x = {.label = across.front().name},
      .y = {.label = "simulated time", .dimension = &nanosecond_units()}};
  for (const Setting& setting : across) plot.x.categories.push_back(setting.value);

  std::optional<std::size_t> line;
  for (const auto& [run, time] : chart.time_by_run) {
    if (std::exchange(line, run / across.size()) != run / across.size()) {
      std::vector<std::string> values(other_names.size());
      for (std::size_t axis = values.size(), rest = run / across.size(); axis-- > 0;
           rest /= axes[axis].size())
        values[axis] = axes[axis][rest % axes[axis].size()].value;
      plot.series.push_back(
          {.label = fmt::format("{}", fmt::join(values, ", ")), .joined = true, .dotted = true});
    }
    plot.series.back().points.push_back(
        {static_cast<double>(run % across.size()), static_cast<double>(time)});
    // The parts of a plot that is split need one scale.
    plot.y.reach = std::max(plot.y.reach, static_cast<double>(time));
  }
  return plot;
}

}  // namespace

std::string sweep_plot(const std::vector<std::vector<Setting>>& axes, const std::vector<SweepChart>& charts) {
  std::vector<Plot> plots;
  for (const SweepChart& chart : charts) {
    Plot plot = plot_of(axes, chart);
    const std::vector<Plot::Series> lines = std::exchange(plot.series, {});
    // Lines that one plot cannot tell apart are shared evenly, so that none is left by itself.
    const std::size_t parts = (lines.size() + Plot::kMaxSeries - 1) / Plot::kMaxSeries;
    const std::size_t first = plots.size();
    plots.resize(first + parts, plot);
    for (std::size_t line = 0; line < lines.size(); ++line)
      plots[first + line * parts / lines.size()].series.push_back(lines[line]);
  }
  return plots_svg(plots);
}

}  // namespace cnuas::predict
