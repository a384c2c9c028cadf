#include "predict/estimate/slices.h"

#include <algorithm>
#include <cmath>

#include "predict/estimate/excerpt.h"
#include "predict/estimate/referee.h"
#include "predict/estimate/statistics.h"

namespace cnuas::predict {
namespace {

// Four forecasts, which leave the margin three degrees of freedom.
constexpr std::size_t kSlicesUsed = 5;
// In a smaller slice a rank has too few packets to say anything about rates.
constexpr double kLeastPacketsOfARank = 64;
// DCQCN takes some turns of its slowest timer to find its rates.
constexpr double kTimersToSettle = 8;
// A ring with this many steps loses some of them, which keeps its messages as they are.
constexpr std::uint32_t kLongRing = 128;

class Stopwatch final : public Referee {
 public:
  Stopwatch(const Plan& plan, const Census& census)
      : Referee(plan), census_(census), begun_(census.series().size()), times_(begun_.size()) {}

  std::vector<Slices::Times> take_times() { return std::move(times_); }

  bool pauses_network() const override { return false; }
  bool simulates(Meeting& meeting, Nanos /*now*/) override {
    meeting.turn = std::min(1U, begun_[series_of(meeting)]++);
    return true;
  }
  Nanos predict(Meeting& /*meeting*/) override { return 0; }
  void on_simulated(Meeting& meeting, Nanos end) override {
    times_[series_of(meeting)][meeting.turn] = static_cast<double>(end - std::min(end, meeting.begin));
  }
  void on_received(const Meeting& /*meeting*/, NodeId /*receiver*/) override {}

 private:
  std::uint32_t series_of(const Meeting& meeting) const {
    return census_.series_of(meeting.operation)[meeting.group];
  }

  const Census& census_;
  std::vector<std::uint32_t> begun_;
  std::vector<Slices::Times> times_;
};

class Slicer {
 public:
  Slicer(const Experiment& experiment, const Census& census, const std::vector<bool>& chosen)
      : census_(census), kept_(experiment.plan.operations.size()), slices_{.of_family = chosen} {
    std::vector<std::uint32_t> meetings(census.series().size());
    for (std::uint32_t operation = 0; operation < kept_.size(); ++operation) {
      const std::vector<std::uint32_t>& all = census.series_of(operation);
      kept_[operation] = chosen[census.family_of(operation)] &&
                         std::ranges::any_of(all, [&](std::uint32_t series) { return meetings[series] < 2; });
      if (!kept_[operation]) continue;
      for (const std::uint32_t series : all) {
        ++meetings[series];
        packets_ += census.series()[series].packets_of_a_meeting;
      }
    }
    whole_ = excerpt_of(experiment.plan, kept_);
    slice_ = {experiment.topology, experiment.network};
    // SimAI never sees messages of some sizes as sent, and a slice may happen to have one.
    for (Transport& transport : slice_.network.transports) transport.sent_by_size = false;
  }

  std::optional<Slices> run(double budget, const EngineOptions& options,
                            const Simulation::Observers& observers) {
    // The slices before the last cost as much as it does.
    const double largest = std::min(budget / packets_, 1.0) / 2;
    double portion = largest / (1 << (kSlicesUsed - 1));
    while (portion * packets_ / 2 >= kLeastPacketsOfARank * slice_.topology.gpus) portion /= 2;
    for (; portion <= largest; portion *= 2) {
      if (!run_slice(portion, options, observers)) return std::nullopt;
      if (history_.size() < kSlicesUsed) continue;
      forecast();
      if (slices_.is_good()) break;
    }
    return std::move(slices_);
  }

 private:
  // By family.
  struct Slice {
    std::vector<double> portions;
    std::vector<Slices::Times> longest;
  };

  // Gives the portion that it came to.
  double cut(Operation& operation, double portion) const {
    if (slice_.network.nccl && !operation.as_written) return operation.portion = portion;
    const std::uint32_t steps = operation.ring_steps(whole_.groups_of(operation).front().size());
    if (operation.is_ring() && steps >= kLongRing) {
      if (portion * steps >= 1) return operation.portion = std::round(portion * steps) / steps;
      operation.portion = 1.0 / steps;
    }
    std::int64_t& bytes = operation.routing ? operation.routing->bytes_per_copy : operation.bytes;
    const auto whole = static_cast<double>(bytes);
    const Volume volume = volume_of(operation, whole_.groups_of(operation).front());
    // No message may round down to nothing.
    const double least =
        operation.routing ? 1 : whole / static_cast<double>(std::max<std::int64_t>(1, volume.bytes));
    bytes = std::llround(std::ceil(std::max(least, whole * portion / operation.portion)));
    return operation.portion * static_cast<double>(bytes) / whole;
  }

  bool run_slice(double portion, const EngineOptions& options, const Simulation::Observers& observers) {
    const std::size_t families = census_.families().size();
    Slice& slice =
        history_.emplace_back(Slice{std::vector<double>(families), std::vector<Slices::Times>(families)});
    slice_.plan = whole_;
    for (std::uint32_t operation = 0; operation < kept_.size(); ++operation) {
      if (kept_[operation])
        slice.portions[census_.family_of(operation)] = cut(slice_.plan.operations[operation], portion);
    }
    for (Program& program : slice_.plan.programs) {
      for (Step& step : program.steps)
        step.duration = std::llround(static_cast<double>(step.duration) * portion);
    }
    Stopwatch stopwatch(slice_.plan, census_);
    const Result result = Simulation(slice_, options, &stopwatch).run(kNoTime, observers);
    if (result.status != Result::Status::kFinished) return false;

    last_times_ = stopwatch.take_times();
    double longest = 0;
    for (std::size_t series = 0; series < last_times_.size(); ++series) {
      for (const std::size_t turn : {0U, 1U}) {
        double& of_family = slice.longest[census_.series()[series].family][turn];
        longest = std::max(longest, of_family = std::max(of_family, last_times_[series][turn]));
      }
    }
    slices_.packets_simulated += static_cast<double>(result.traffic.fabric_data_packets);
    // A queue that doubles with the slice has yet to reach what will limit it.
    const PortCounters& totals = result.totals;
    const bool calm =
        2 * totals.peak_queue_bytes <= 3 * std::exchange(peak_queue_bytes_, totals.peak_queue_bytes) &&
        totals.ecn_marks + totals.drops == 0;
    const Duration timer = slice_.network.transports.front().dcqcn.increase_interval;
    slices_.settled = calm || longest >= kTimersToSettle * static_cast<double>(timer.count());
    return true;
  }

  // Of the slowest series. The forecasts are taken to be a random walk, with a step for each doubling.
  std::pair<double, double> time_and_margin(std::size_t family, std::size_t turn) const {
    std::vector<double> forecasts;
    for (auto slice = history_.end() - kSlicesUsed + 1; slice != history_.end(); ++slice) {
      const double time = slice->longest[family][turn];
      const double portion = slice->portions[family];
      const double growth = portion - (slice - 1)->portions[family];
      const double slope = growth > 0 ? (time - (slice - 1)->longest[family][turn]) / growth : time / portion;
      forecasts.push_back(time + std::max(0.0, slope) * (1 - portion));
    }
    return {forecasts.back(), random_walk_margin(forecasts, -std::ilogb(history_.back().portions[family]))};
  }

  void forecast() {
    const std::vector<Family>& families = census_.families();
    std::vector<Slices::Times> factors(families.size());
    slices_.margins.assign(families.size(), {});
    double weighted_margins = 0;
    double weights = 0;
    for (std::size_t family = 0; family < families.size(); ++family) {
      for (const std::size_t turn : {0U, 1U}) {
        const double longest = history_.back().longest[family][turn];
        if (longest == 0) continue;
        const auto [time, margin] = time_and_margin(family, turn);
        factors[family][turn] = time / longest;
        slices_.margins[family][turn] = margin / time;
        const double meetings = turn == 0 ? 1 : families[family].repeats - 1;
        weighted_margins += meetings * margin;
        weights += meetings * time;
      }
    }
    slices_.mean_margin = weighted_margins / std::max(1.0, weights);
    slices_.times = last_times_;
    for (std::size_t series = 0; series < last_times_.size(); ++series) {
      for (const std::size_t turn : {0U, 1U})
        slices_.times[series][turn] *= factors[census_.series()[series].family][turn];
    }
  }

  const Census& census_;
  std::vector<bool> kept_;  // by operation
  double packets_ = 0;      // of those
  Plan whole_;
  Experiment slice_;
  std::vector<Slice> history_;
  std::vector<Slices::Times> last_times_;  // by series
  std::int64_t peak_queue_bytes_ = 0;
  Slices slices_;
};

}  // namespace

std::optional<Slices> time_slices(const Experiment& experiment, const Census& census,
                                  const std::vector<bool>& chosen, double budget,
                                  const EngineOptions& options, const Simulation::Observers& observers) {
  return Slicer(experiment, census, chosen).run(budget, options, observers);
}

}  // namespace cnuas::predict
