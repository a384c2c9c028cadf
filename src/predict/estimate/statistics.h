#pragma once

#include <cstddef>
#include <span>

namespace cnuas::predict {

// The standard deviations on each side that hold 95% of a normal distribution.
inline constexpr double kNormal95 = 1.96;
// The same for Student's t distribution. `freedom` must be above 0.
double student_95(std::size_t freedom);

double mean_of(std::span<const double> values);
// Of the distances from the mean.
double sum_of_squares(std::span<const double> values);

// Half the width of the 95% interval for where a random walk will be, so many steps after the last of
// `places`. Those are one step apart, and at least two.
double random_walk_margin(std::span<const double> places, double steps_ahead);

}  // namespace cnuas::predict
