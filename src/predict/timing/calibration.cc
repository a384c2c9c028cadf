#include "predict/timing/calibration.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/random.h"
#include "base/spelling.h"

namespace cnuas::predict::timing {
namespace {

// A digest has a mark for each observation. A large sample keeps its lowest marks, which are a fair share of
// it.
constexpr std::size_t kMarkDigits = 12;
constexpr std::size_t kMostMarks = 128;

std::set<std::string> marks_of(const Sample& sample) {
  std::set<std::string> marks;
  for (const Observation& observation : sample) {
    std::uint64_t mixed = RandomStream(std::llround(observation.measured)).next();
    for (const std::int64_t count : observation.demand) mixed = RandomStream(mixed + count).next();
    marks.insert(fmt::format("{:0{}x}", mixed >> (64 - 4 * kMarkDigits), kMarkDigits));
  }
  return marks;
}

std::string digest_of(const Sample& sample) {
  std::string digest;
  for (const std::string& mark : marks_of(sample)) {
    if (digest.size() < kMostMarks * kMarkDigits) digest += mark;
  }
  return digest;
}

}  // namespace

std::vector<Sample> by_component(const std::vector<Observation>& observations) {
  std::map<const Component*, Sample> groups;
  for (const Observation& observation : observations) groups[observation.component].push_back(observation);
  std::vector<Sample> samples;
  samples.reserve(groups.size());
  for (auto& [component, sample] : groups) samples.push_back(std::move(sample));
  return samples;
}

Calibration fit(const Sample& sample, const std::string& target, bool relative) {
  const std::string& place = sample.back().place;
  const std::string name = quote_word(sample.back().component->name);
  if (sample.size() < kFewestObservations) {
    throw InputError("{}: too few points to fit: {} has {}, and needs {}; measure more sizes (perftest's -a)",
                     place, name, sample.size(), kFewestObservations);
  }
  struct Point {
    double x, y, weight;
  };
  std::vector<Point> points;
  for (const Observation& observation : sample) {
    // A round trip pays the offset twice, so half of it lies on the same line as a single trip.
    const double trips = observation.round_trip ? 2 : 1;
    const double y = observation.measured / trips;
    points.push_back({observation.analytic() / trips, y, relative ? 1 / (y * y) : 1});
  }
  if (std::all_of(points.begin(), points.end(), [&](const Point& point) { return point.x == points[0].x; })) {
    throw InputError(
        "{}: too few points to fit: the profile gives every observation of {} the same time, {}; "
        "measure larger sizes too",
        place, name, time_units().format(points[0].x));
  }

  // About the means, since sums of squares of picoseconds would cancel badly.
  Point sum{};
  for (const auto& [x, y, weight] : points)
    sum = {sum.x + weight * x, sum.y + weight * y, sum.weight + weight};
  const double mean_x = sum.x / sum.weight;
  const double mean_y = sum.y / sum.weight;
  double variance = 0;
  double covariance = 0;
  for (const auto& [x, y, weight] : points) {
    variance += weight * (x - mean_x) * (x - mean_x);
    covariance += weight * (x - mean_x) * (y - mean_y);
  }
  const double scale = covariance / variance;
  const std::optional<Picos> offset = to_picos(mean_y - scale * mean_x);
  if (!(scale >= kLeastScale && scale <= 1 / kLeastScale) || !offset) {
    throw InputError(
        "{}: the times of {} do not grow with its work as the profile's do (the scale would be "
        "{:.3g}); measure a wider range of sizes",
        place, name, scale);
  }
  return {target, scale, *offset, relative, std::ssize(sample), digest_of(sample)};
}

Errors errors_of(const Sample& sample, double (Observation::*model)() const) {
  const auto count = static_cast<double>(sample.size());
  Errors errors;
  double mean_square = 0;
  for (const Observation& observation : sample) {
    const double error = std::abs((observation.*model)() - observation.measured);
    errors.mean_absolute += error / count;
    mean_square += error * error / count;
    errors.max_absolute = std::max(errors.max_absolute, error);
    errors.mean_percent += 100 * error / observation.measured / count;
  }
  errors.root_mean_square = std::sqrt(mean_square);
  return errors;
}

bool was_fitted_to(const Sample& sample) {
  const std::optional<Calibration>& calibration = sample.front().component->calibration;
  if (!calibration) return false;
  const std::string& digest = calibration->digest;
  const std::size_t fitted = digest.size() / kMarkDigits;
  std::set<std::string> marks = marks_of(sample);
  if (fitted == kMostMarks)
    marks.erase(marks.upper_bound(digest.substr(digest.size() - kMarkDigits)), marks.end());
  std::size_t shared = 0;
  for (std::size_t index = 0; index < fitted; ++index)
    shared += marks.count(digest.substr(index * kMarkDigits, kMarkDigits));
  // Two honest runs may agree on a few rounded readings, but not on half.
  return shared != 0 && 2 * shared >= std::min(fitted, marks.size());
}

}  // namespace cnuas::predict::timing
