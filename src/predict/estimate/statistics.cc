#include "predict/estimate/statistics.h"

#include <array>
#include <cmath>
#include <numeric>

namespace cnuas::predict {

double student_95(std::size_t freedom) {
  constexpr std::array kFew = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306};
  if (freedom <= kFew.size()) return kFew.at(freedom - 1);
  // The first terms of Fisher's expansion round the normal distribution's value.
  const auto n = static_cast<double>(freedom);
  return kNormal95 + 2.372 / n + 2.823 / (n * n);
}

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double sum_of_squares(std::span<const double> values) {
  const double mean = mean_of(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum;
}

double random_walk_margin(std::span<const double> places, double steps_ahead) {
  const std::size_t steps = places.size() - 1;
  double squares = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    const double length = places[step + 1] - places[step];
    squares += length * length;
  }
  return student_95(steps) * std::sqrt(squares / static_cast<double>(steps) * steps_ahead);
}

}  // namespace cnuas::predict
