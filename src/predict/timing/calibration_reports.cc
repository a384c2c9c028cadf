#include <fmt/core.h>

#include <algorithm>

#include "base/text_table.h"
#include "predict/formats/escape.h"
#include "predict/formats/plot.h"
#include "predict/timing/calibration.h"

namespace cnuas::predict::timing {
namespace {

std::string errors_as_json(const Errors& errors) {
  return fmt::format(R"("mae_ps": {:.0f}, "rmse_ps": {:.0f}, "mape_percent": {:.4f}, "max_error_ps": {:.0f})",
                     errors.mean_absolute, errors.root_mean_square, errors.mean_percent, errors.max_absolute);
}

}  // namespace

std::string errors_table(const std::vector<Sample>& samples) {
  std::vector<TableRow> rows = {
      {"COMPONENT", "TARGET", "SCALE", "OFFSET", "POINTS", "HELD OUT", "MAE", "RMSE", "MAPE", "MAX ERROR"}};
  for (const Sample& sample : samples) {
    const Component& component = *sample.front().component;
    const Calibration calibration = component.calibration.value_or(Calibration{"(none)"});
    const Errors errors = errors_of(sample, &Observation::predicted);
    rows.push_back({printable(component.name), printable(calibration.target),
                    fmt::format("{:.6g}", calibration.scale), format_time(calibration.offset),
                    std::to_string(sample.size()), was_fitted_to(sample) ? "no" : "yes",
                    time_units().format(errors.mean_absolute), time_units().format(errors.root_mean_square),
                    fmt::format("{:.1f}%", errors.mean_percent), time_units().format(errors.max_absolute)});
  }
  return format_table(rows);
}

std::string errors_json(const std::vector<Sample>& samples) {
  std::string text;
  for (const Sample& sample : samples) {
    const Component& component = *sample.front().component;
    const Calibration calibration = component.calibration.value_or(Calibration{});
    text += fmt::format(R"({}{{"name": {}, "target": {}, "scale": {}, "offset_ps": {}, "observations": {}, )"
                        R"("held_out": {}, {}, "uncalibrated": {{{}}}}})",
                        text.empty() ? "" : ", ", json_string(component.name),
                        component.calibration ? json_string(calibration.target) : "null", calibration.scale,
                        calibration.offset.count(), sample.size(), !was_fitted_to(sample),
                        errors_as_json(errors_of(sample, &Observation::predicted)),
                        errors_as_json(errors_of(sample, &Observation::analytic)));
  }
  return fmt::format("{{\"components\": [{}]}}\n", text);
}

std::string errors_plot(const std::vector<Sample>& samples) {
  std::vector<Plot> plots;
  for (const Sample& sample : samples) {
    const Component& component = *sample.front().component;
    const Errors errors = errors_of(sample, &Observation::predicted);
    Plot::Series measured{"measured"};
    Plot::Series predicted{"predicted", true};
    for (const Observation& observation : sample) {
      measured.points.push_back({observation.analytic(), observation.measured});
      predicted.points.push_back({observation.analytic(), observation.predicted()});
    }
    std::sort(predicted.points.begin(), predicted.points.end(),
              [](const Plot::Point& a, const Plot::Point& b) { return a.x < b.x; });
    plots.push_back(
        {component.name +
             (component.calibration ? " on " + component.calibration->target : ", not calibrated"),
         fmt::format("{} {} points: MAE {}, RMSE {}, MAPE {:.1f}%, maximum {}", sample.size(),
                     was_fitted_to(sample) ? "training" : "held-out",
                     time_units().format(errors.mean_absolute), time_units().format(errors.root_mean_square),
                     errors.mean_percent, time_units().format(errors.max_absolute)),
         {"time before calibration (equation 1)", &time_units(), true},
         {"time", &time_units(), true},
         {measured, predicted}});
  }
  return plots_svg(plots);
}

}  // namespace cnuas::predict::timing
