#include "predict/estimate/samples.h"

#include <algorithm>
#include <cmath>

#include "predict/estimate/statistics.h"

namespace cnuas::predict {
namespace {

// Few and long batches show a slow drift, which many short ones would take for noise.
constexpr std::size_t kBatches = 4;

}  // namespace

void Samples::Sums::add(const Sums& other, double times) {
  for (const auto sum :
       {&Sums::means, &Sums::squared_means, &Sums::inverse_counts, &Sums::squares, &Sums::freedom})
    this->*sum += times * other.*sum;
}

std::span<const double> Samples::OfSeries::newer() const {
  constexpr std::size_t kMost = 256;  // which bounds the cost of a sample
  return std::span(times).last(std::min(times.size(), std::clamp((times.size() + 1) / 2, kBatches, kMost)));
}

void Samples::add(std::uint32_t series, double time) {
  OfSeries& own = series_[series];
  own.times.push_back(time);
  const auto count = static_cast<double>(own.newer().size());
  const double mean = mean_of(own.newer());
  sums_.add(own.sums, -1);
  own.sums = {mean, mean * mean, 1 / count, sum_of_squares(own.newer()), count - 1};
  sums_.add(own.sums, 1);
}

bool Samples::knows(std::uint32_t series) const {
  const auto own = series_.find(series);
  return own != series_.end() && own->second.times.size() > 1;
}

double Samples::reliability() const {
  const auto count = static_cast<double>(series_.size());
  if (count < 2 || sums_.freedom < 1) return 1;
  const double between = (sums_.squared_means - sums_.means * sums_.means / count) / (count - 1);
  const double noise = sums_.squares / sums_.freedom * sums_.inverse_counts / count;
  return between > 0 ? std::clamp(1 - noise / between, 0.0, 1.0) : 1;
}

double Samples::expected_time(const OfSeries& own) const {
  if (own.sums.squares == 0) return own.sums.means;
  return std::lerp(sums_.means / static_cast<double>(series_.size()), own.sums.means, reliability());
}

double Samples::predict(std::uint32_t series, std::uint32_t turn) {
  OfSeries& own = series_.at(series);
  const double expected = expected_time(own);
  ++own.predictions;
  own.predicted_means += expected;
  const double time = own.newer()[turn % own.newer().size()];
  return own.sums.squares == 0 ? time : time * expected / own.sums.means;
}

// By the method of batch means.
double Samples::margin() const {
  double between = 0, within = 0, batches = 0, samples = 0, predictions = 0, squared_changes = 0;
  std::size_t most_batches = 0;
  for (const auto& [series, own] : series_) {
    const std::span<const double> newer = own.newer();
    std::vector<double> means(std::min(kBatches, newer.size()));
    for (std::size_t batch = 0; batch < means.size(); ++batch) {
      const std::size_t first = batch * newer.size() / means.size();
      const auto times = newer.subspan(first, (batch + 1) * newer.size() / means.size() - first);
      means[batch] = mean_of(times);
      within += sum_of_squares(times);
    }
    between += sum_of_squares(means);
    batches += static_cast<double>(means.size());
    samples += static_cast<double>(newer.size());
    most_batches = std::max(most_batches, means.size());
    if (own.predictions == 0) continue;
    const double change = own.predicted_means / own.predictions - expected_time(own);
    squared_changes += own.predictions * change * change;
    predictions += own.predictions;
  }
  if (sums_.means == 0) return 0;

  const auto count = static_cast<double>(series_.size());
  const double of_batches = between / (batches - count);
  const double noise = samples > batches ? within / (samples - batches) : of_batches;
  const double drift = std::max(0.0, of_batches - noise * batches / samples);
  // The error of the mean; the drift, which may last and so does not average out; and the noise to come.
  const double variance =
      of_batches / batches * (1 + reliability() * (count - 1)) + drift + noise * count / predictions;
  // Series meet on the links, so more of them give no more freedom. The earlier predictions had fewer
  // samples, and are off by what those have changed since.
  const double margin =
      student_95(most_batches - 1) * std::sqrt(variance) + std::sqrt(squared_changes / predictions);
  return margin / (sums_.means / count);
}

}  // namespace cnuas::predict
