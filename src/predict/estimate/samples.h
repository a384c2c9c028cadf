// The times that like meetings took, and what follows from them for those that are not simulated.
//
// This is a model with random effects. A time is its series' own mean, plus a drift that lasts for many
// meetings, plus noise. Connections age, so only the newer half of a series' samples counts.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace cnuas::predict {

class Samples {
 public:
  void add(std::uint32_t series, double time);
  // It takes two samples to know how they vary.
  bool knows(std::uint32_t series) const;
  // One of the series' newer samples, in turn, so that the noise stays as it is: where ranks wait for one
  // another, noise costs time. The series' mean is drawn towards that of all, as far as noise explains their
  // difference. Otherwise the unluckiest series would seem slow for the whole run.
  double predict(std::uint32_t series, std::uint32_t turn);
  // Of the mean of a series' predictions, at 95% and as a share. There must have been some.
  double margin() const;

 private:
  // Sums over the series' newer samples.
  struct Sums {
    double means = 0;
    double squared_means = 0;
    double inverse_counts = 0;
    double squares = 0;  // of the distances from each one's mean
    double freedom = 0;

    void add(const Sums& other, double times);
  };
  struct OfSeries {
    std::vector<double> times;
    Sums sums;
    double predictions = 0;
    double predicted_means = 0;  // a sum over those

    std::span<const double> newer() const;
  };

  // The share of the variance between the series' means that is not noise.
  double reliability() const;
  double expected_time(const OfSeries& own) const;

  std::map<std::uint32_t, OfSeries> series_;
  Sums sums_;
};

}  // namespace cnuas::predict
