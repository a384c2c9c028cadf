#include "predict/estimate/sampler.h"

#include <algorithm>
#include <cmath>

#include "predict/estimate/statistics.h"

namespace cnuas::predict {
namespace {

// A series' first meeting has new connections, and a window's first one has no company yet. Neither is a
// sample, so this many give two.
constexpr std::uint32_t kShortestWindow = 3;
constexpr std::uint32_t kLaterWindows = 2;
constexpr double kUsualRounds = 24;
// Of the packets of the family that has most: what a repeated family needs to open windows, and what any
// other needs to have the meetings beside it simulated too.
constexpr double kShareOfALeader = 0.25;
constexpr double kShareThatDisturbs = 0.01;

}  // namespace

Sampler::Sampler(const Experiment& experiment, const Census& census, const std::optional<Slices>& slices,
                 double budget)
    : Referee(experiment.plan),
      census_(census),
      slices_(slices),
      families_(census.families().size()),
      series_(census.series().size()),
      ranks_(experiment.topology.gpus) {
  for (std::size_t family = 0; slices && family < families_.size(); ++family)
    families_[family].sliced = slices->of_family[family];
  plan_windows(budget);
}

void Sampler::plan_windows(double budget) {
  const std::vector<Family>& counts = census_.families();
  double most = 0;
  double of_a_round = 0;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (families_[index].sliced || counts[index].repeats <= kShortestWindow) continue;
    most = std::max(most, counts[index].packets);
    of_a_round += counts[index].packets_of_a_round;
  }
  bool skips_any = false;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    OfFamily& family = families_[index];
    const std::uint32_t repeats = counts[index].repeats;
    const double share = repeats > kShortestWindow ? kShareOfALeader : kShareThatDisturbs;
    family.opens_windows = !family.sliced && counts[index].packets > share * most;
    if (!family.opens_windows) continue;
    // The sample grows with the root of the run, so that a longer run is both closer and skips more.
    const double wanted = std::max(kUsualRounds, std::min(repeats / 3.0, 5 * std::sqrt(repeats)));
    const auto rounds =
        std::max(kFewestRounds, static_cast<std::uint32_t>(std::min(wanted, budget / (of_a_round + 1))));
    if (2 * repeats <= 3 * rounds) continue;  // so little is not worth an error
    family.later_window = std::max(kShortestWindow, rounds / 6);
    family.first_window = rounds - kLaterWindows * family.later_window;
    family.gap = (repeats - rounds) / (kLaterWindows + 1) + 1;
    skips_any = true;
  }
  for (std::size_t index = 0; index < counts.size(); ++index)
    families_[index].always_simulated = !skips_any && counts[index].packets > 0;
}

std::uint32_t Sampler::series_of(const Meeting& meeting) const {
  return census_.series_of(meeting.operation)[meeting.group];
}

// Opens a window if one is due.
bool Sampler::needs_sample(Meeting& meeting) {
  const std::uint32_t series = series_of(meeting);
  OfSeries& own = series_[series];
  const OfFamily& family = family_of(series);
  const bool is_new = !family.samples[meeting.overlaps].knows(series);
  if (!family.opens_windows) return is_new || meeting.turn < kShortestWindow || family.always_simulated;

  const bool due =
      own.predicted_since_sample >= family.gap || (is_new && !own.has_opened_window[meeting.overlaps]);
  if (due && own.window_left == 0) {
    own.window_left = std::min(meeting.turn == 0 ? family.first_window : family.later_window,
                               census_.series()[series].meetings - meeting.turn);
    own.has_opened_window[meeting.overlaps] = true;
    ++holders_;
  }
  if (own.window_left > 0) meeting.closes_window = --own.window_left == 0;
  return meeting.closes_window || own.window_left > 0 ||
         (is_new && !family.samples[!meeting.overlaps].knows(series));
}

bool Sampler::simulates(Meeting& meeting, Nanos now) {
  const std::uint32_t series = series_of(meeting);
  OfSeries& own = series_[series];
  OfRank& first = ranks_[meeting.members.front()];
  meeting.turn = own.begun++;
  meeting.decided_at = now;
  meeting.overlaps = first.simulated_now > 0 || first.predicted_until > now;
  if (family_of(series).sliced) return false;
  if (!needs_sample(meeting) && holders_ == 0) return false;

  ++own.simulated_in_a_row;
  meeting.is_warm = family_of(series).opens_windows ? own.simulated_in_a_row > 1 : meeting.turn > 0;
  skipping_ &= holders_ == 0;
  ++simulated_now_;
  for (const NodeId rank : meeting.members) ++ranks_[rank].simulated_now;
  return true;
}

void Sampler::keep_sample(const Meeting& meeting, Nanos end) {
  const std::uint32_t series = series_of(meeting);
  OfSeries& own = series_[series];
  OfFamily& family = family_of(series);
  Samples& samples = family.samples[meeting.overlaps];
  const bool had_company = skipped_until_ <= meeting.decided_at;
  const bool was_asked_for = family.opens_windows ? meeting.closes_window || own.window_left > 0
                                                  : meeting.turn < kShortestWindow || !samples.knows(series);
  // Such a series is simulated until it has samples, and once the others are predicted it never has company.
  const bool has_nothing = !samples.knows(series) && !family.samples[!meeting.overlaps].knows(series);
  if (!meeting.is_warm || !(had_company || was_asked_for || has_nothing)) return;
  samples.add(series, static_cast<double>(end - meeting.begin));
  own.predicted_since_sample = 0;
}

void Sampler::on_simulated(Meeting& meeting, Nanos end) {
  keep_sample(meeting, end);
  const MeetingSeries& series = census_.series()[series_of(meeting)];
  if (packets_predicted_ > 0 && series.packets_of_a_meeting > 0 && series.meetings <= kShortestWindow)
    families_[series.family].rare_times.push_back(static_cast<double>(end - meeting.begin));
  holders_ -= meeting.closes_window ? 1 : 0;
  --simulated_now_;
  for (const NodeId rank : meeting.members) --ranks_[rank].simulated_now;
  pass_on_doubt(meeting, end, {});
}

Nanos Sampler::predict(Meeting& meeting) {
  const std::uint32_t series = series_of(meeting);
  OfFamily& family = family_of(series);
  double time = 0;
  Doubt doubt;
  if (family.sliced) {
    const std::size_t turn = std::min(1U, meeting.turn);
    time = slices_.value().times[series][turn];
    doubt.margin = time * slices_.value().margins[census_.series()[series].family][turn];
  } else {
    const bool overlaps = meeting.overlaps == family.samples[meeting.overlaps].knows(series);
    doubt.sampled_time = time = family.samples[overlaps].predict(series, meeting.turn);
    family.predicted_time[overlaps] += time * static_cast<double>(meeting.members.size());
    ++series_[series].predicted_since_sample;
    series_[series].simulated_in_a_row = 0;
  }
  packets_predicted_ += census_.series()[series].packets_of_a_meeting;
  const Nanos end = meeting.begin + std::llround(std::min<double>(time, kMaxDuration));
  skipping_ |= family.opens_windows || family.sliced;
  if (family.opens_windows) skipped_until_ = std::max(skipped_until_, end);
  pass_on_doubt(meeting, end, doubt);
  for (const NodeId member : meeting.members) {
    OfRank& rank = ranks_[member];
    rank.predicted_until = std::max(rank.predicted_until, end);
    if (family.sliced) std::tie(rank.sliced_from, rank.sliced_until) = std::pair(meeting.begin, end);
  }
  return end - meeting.begin;
}

void Sampler::pass_on_doubt(Meeting& meeting, Nanos end, Doubt own) {
  // Slices were timed without this meeting. At worst the two would have had to take turns.
  const std::uint32_t series = series_of(meeting);
  if (!family_of(series).sliced && census_.series()[series].packets_of_a_meeting > 0) {
    const OfRank& first = ranks_[meeting.members.front()];
    const Nanos overlap = std::min(end, first.sliced_until) - std::max(meeting.begin, first.sliced_from);
    own.margin += static_cast<double>(std::max<Nanos>(0, overlap));
  }
  for (const NodeId rank : meeting.members) meeting.doubt.raise_to(ranks_[rank].doubt);
  meeting.doubt.sampled_time += own.sampled_time;
  meeting.doubt.margin += own.margin;
  for (const NodeId rank : meeting.members) ranks_[rank].doubt = meeting.doubt;
}

void Sampler::on_received(const Meeting& meeting, NodeId receiver) {
  ranks_[receiver].doubt.raise_to(meeting.doubt);
}

// No chain of meetings moves the end by more than its own errors add up to. The families' errors are added as
// if they all went the same way.
double Sampler::margin() const {
  double weighted_margins = 0;
  double weights = 0;
  for (const OfFamily& family : families_) {
    for (const bool overlaps : {false, true}) {
      if (family.predicted_time[overlaps] == 0) continue;
      weighted_margins += family.predicted_time[overlaps] * family.samples[overlaps].margin();
      weights += family.predicted_time[overlaps];
    }
  }
  Doubt most;
  for (const OfRank& rank : ranks_) most.raise_to(rank.doubt);
  const double of_samples = weights > 0 ? most.sampled_time * weighted_margins / weights : 0;
  return std::hypot(most.margin + of_samples, margin_of_luck());
}

// After a skip, even a meeting that is simulated has other random marks and losses than in the exact run. A
// rare one has no samples to show what those do, but they do no more than make its like groups differ.
double Sampler::margin_of_luck() const {
  double variance = 0;
  for (std::size_t index = 0; index < families_.size(); ++index) {
    const std::vector<double>& times = families_[index].rare_times;
    if (times.size() < 2) continue;
    const std::uint32_t in_a_row = std::min(kShortestWindow, census_.families()[index].repeats);
    variance += in_a_row * sum_of_squares(times) / static_cast<double>(times.size() - 1);
  }
  return kNormal95 * std::sqrt(variance);
}

}  // namespace cnuas::predict
