// Simulates a run in some windows, and predicts its meetings between those.
//
// In a window every meeting is simulated, so all meet on the links as they would. The families with the most
// packets open windows: a long one at the start, while congestion control finds its rates, and then some
// short ones, evenly spread. Between two windows the network's clock stands still, so
// each takes up the connections where the last one left them.
#pragma once

#include "predict/estimate/referee.h"
#include "predict/estimate/samples.h"
#include "predict/estimate/slices.h"

namespace cnuas::predict {

class Sampler final : public Referee {
 public:
  // Of each series of a family that opens windows, at least this many meetings are simulated.
  static constexpr std::uint32_t kFewestRounds = 9;

  // All of these must outlive the sampler. It aims to simulate no more than `budget` packets.
  Sampler(const Experiment& experiment, const Census& census, const std::optional<Slices>& slices,
          double budget);

  // Of the time at which the last rank finishes, at 95%.
  double margin() const;
  double packets_predicted() const { return packets_predicted_; }

  bool pauses_network() const override { return skipping_ && simulated_now_ == 0; }
  bool simulates(Meeting& meeting, Nanos now) override;
  Nanos predict(Meeting& meeting) override;
  void on_simulated(Meeting& meeting, Nanos end) override;
  void on_received(const Meeting& meeting, NodeId receiver) override;

 private:
  // A meeting that begins beside another of the same rank takes another time than one that is alone. So each
  // pair below is by `Meeting::overlaps`.
  struct OfFamily {
    bool sliced = false;
    bool always_simulated = false;
    bool opens_windows = false;
    // In meetings of a series.
    std::uint32_t first_window = 1;
    std::uint32_t later_window = 1;
    std::uint32_t gap = 0;
    std::array<Samples, 2> samples;
    std::array<double, 2> predicted_time{};  // of all members together
    std::vector<double> rare_times;  // of those too rare to be sampled, once some packets have been skipped
  };
  struct OfSeries {
    std::uint32_t begun = 0;
    std::uint32_t window_left = 0;
    std::uint32_t predicted_since_sample = 0;
    std::uint32_t simulated_in_a_row = 0;
    std::array<bool, 2> has_opened_window{};
  };
  struct OfRank {
    std::uint32_t simulated_now = 0;
    Nanos predicted_until = 0;
    Nanos sliced_from = 0;
    Nanos sliced_until = 0;
    Doubt doubt;
  };

  void plan_windows(double budget);
  std::uint32_t series_of(const Meeting& meeting) const;
  OfFamily& family_of(std::uint32_t series) { return families_[census_.series()[series].family]; }
  bool needs_sample(Meeting& meeting);
  void keep_sample(const Meeting& meeting, Nanos end);
  void pass_on_doubt(Meeting& meeting, Nanos end, Doubt own);
  double margin_of_luck() const;

  const Census& census_;
  const std::optional<Slices>& slices_;
  std::vector<OfFamily> families_;
  std::vector<OfSeries> series_;
  std::vector<OfRank> ranks_;
  std::uint32_t holders_ = 0;  // series that keep the window open
  std::uint32_t simulated_now_ = 0;
  double packets_predicted_ = 0;
  bool skipping_ = false;
  Nanos skipped_until_ = 0;  // the fabric lacks much of its traffic until then
};

}  // namespace cnuas::predict
