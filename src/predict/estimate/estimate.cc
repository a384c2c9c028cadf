#include "predict/estimate/estimate.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "predict/estimate/sampler.h"

namespace cnuas::predict {
namespace {

// With fewer packets a meeting is mostly latency, which a slice does not shorten.
constexpr double kLeastPacketsToSlice = 256;
// Shares of the budget. Below the first, slices could save little.
constexpr double kShareWorthSlicing = 1.0 / 6;
constexpr double kLeastShareForSlices = 0.25;

void refuse_timed_faults(const Experiment& experiment) {
  for (const LinkFailure& failure : experiment.network.failures) {
    if (failure.time == Duration::zero() && failure.kind == LinkFailure::Kind::kForGood) continue;
    const Link& link = experiment.topology.links[failure.link];
    throw InputError(
        "--estimate: the link between nodes {} and {} goes down at {}, and an estimate may skip that time; "
        "leave --estimate out, or take the link down for good at time 0",
        link.a, link.b, format_time(failure.time));
  }
}

// What sampling alone would simulate.
struct Costs {
  double repeated = 0;
  double rare = 0;  // of the families that come too seldom to be sampled

  explicit Costs(const Census& census) {
    for (const Family& family : census.families()) {
      if (is_rare(family)) {
        rare += family.packets;
      } else {
        repeated += family.packets_of_a_round * Sampler::kFewestRounds;
      }
    }
  }
  static bool is_rare(const Family& family) { return family.repeats <= Sampler::kFewestRounds; }
};

std::optional<Slices> slice_if_needed(const Experiment& experiment, const Census& census,
                                      const EngineOptions& options, const Simulation::Observers& observers,
                                      double budget) {
  const Costs costs(census);
  // Slices meet only one another, and which of two jobs' repeated collectives meet is not known beforehand.
  if (costs.repeated > 0 && has_independent_ranks(experiment.plan)) return std::nullopt;
  const bool slices_all = costs.repeated > budget;
  std::vector<bool> chosen(census.families().size());
  for (const MeetingSeries& series : census.series()) {
    const bool may = slices_all || Costs::is_rare(census.families()[series.family]);
    if (may && series.packets_of_a_meeting >= kLeastPacketsToSlice) chosen[series.family] = true;
  }
  double packets = 0;
  for (std::size_t family = 0; family < chosen.size(); ++family)
    packets += chosen[family] ? census.families()[family].packets : 0;
  if (packets < kShareWorthSlicing * budget) return std::nullopt;

  const double room = std::max(kLeastShareForSlices * budget, slices_all ? budget : budget - costs.repeated);
  // What fits is simulated whole unless slices do as well, so trying them must not cost much.
  const bool fits = packets <= room;
  std::optional<Slices> slices =
      time_slices(experiment, census, chosen, std::min(room, packets / (fits ? 4 : 2)), options, observers);
  if (slices && fits && !slices->is_good()) return std::nullopt;
  return slices;
}

}  // namespace

Result estimate(const Experiment& experiment, const EngineOptions& options,
                const Simulation::Observers& observers, double budget) {
  refuse_timed_faults(experiment);
  const Census census(experiment);
  const std::optional<Slices> slices = slice_if_needed(experiment, census, options, observers, budget);
  const double in_slices = slices ? slices->packets_simulated : 0;
  Sampler sampler(experiment, census, slices, budget - in_slices);
  Result result = Simulation(experiment, options, &sampler).run(kNoTime, observers);
  if (result.status != Result::Status::kFinished) return result;

  Estimate& estimate = result.estimate.emplace();
  estimate.margin = std::llround(std::min<double>(sampler.margin(), kMaxDuration));
  const auto simulated = static_cast<double>(result.traffic.fabric_data_packets);
  estimate.packets = simulated + sampler.packets_predicted();
  estimate.packets_simulated = simulated + in_slices;
  if (slices && !slices->settled) {
    estimate.notes.emplace_back(
        "the largest collectives congest the fabric, and were timed in slices too short for congestion "
        "control to settle; the interval shows how those slices disagree, and the exact time may be longer");
  }
  return result;
}

}  // namespace cnuas::predict
