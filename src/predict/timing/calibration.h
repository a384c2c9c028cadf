// Fitting equation 2 to observations, and measuring its error on others.
#pragma once

#include "predict/timing/observations.h"

namespace cnuas::predict::timing {

// Two points fit any line exactly, and so say nothing of the model.
inline constexpr std::size_t kFewestObservations = 3;

// Observations of one component. Never empty.
using Sample = std::vector<Observation>;
// In the profile's order.
std::vector<Sample> by_component(const std::vector<Observation>& observations);

// Least squares. With `relative`, each error counts as a share of its measurement, so that the short times in
// a sweep over many decades weigh as much as the long ones.
Calibration fit(const Sample& sample, const std::string& target, bool relative);

struct Errors {
  double mean_absolute = 0;  // in picoseconds, like the next two
  double root_mean_square = 0;
  double max_absolute = 0;
  double mean_percent = 0;
};
// `model` is Observation::predicted, or Observation::analytic for the error without the calibration.
Errors errors_of(const Sample& sample, double (Observation::*model)() const);

// Whether these are the very observations that their component was fitted to.
bool was_fitted_to(const Sample& sample);

// In calibration_reports.cc. The samples' components have the calibrations to report on.
std::string errors_table(const std::vector<Sample>& samples);
std::string errors_json(const std::vector<Sample>& samples);
std::string errors_plot(const std::vector<Sample>& samples);

}  // namespace cnuas::predict::timing
