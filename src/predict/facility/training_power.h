// A campus's power over a simulated training step. Every rack is taken to run a copy of the job, all in step:
// its power goes from idle to busy with the share of the ranks that are computing.
#pragma once

#include "predict/facility/load.h"

namespace cnuas::predict::facility {

inline constexpr std::size_t kMaxStepTraceBytes = std::size_t{1} << 30;

struct StepActivity {
  struct Level {
    std::int64_t from_ns = 0;
    double busy_share = 0;
  };

  std::size_t ranks = 0;
  std::int64_t end_ns = 0;
  std::vector<Level> levels;  // from time 0, each until the next or the end
};

// Reads what `cnuas sim run --perfetto` wrote. `file` is only for messages.
StepActivity read_step_activity(const std::string& text, const std::string& file);

class StepPower {
 public:
  // The series is of means over that many equal intervals.
  StepPower(const StepActivity& activity, const Load& load, double pue, std::size_t intervals);

  std::string table() const;
  std::string json() const;
  std::string csv() const;
  std::string plot(const std::string& title) const;

 private:
  double it_watts(double share) const {
    return load_.idle_it_watts + share * (load_.it_watts - load_.idle_it_watts);
  }
  double facility_watts(double share) const { return pue_ * it_watts(share); }
  double interval_ns() const { return end_ns_ / static_cast<double>(shares_.size()); }

  Load load_;
  double pue_;
  std::size_t ranks_;
  double end_ns_;
  double lowest_ = 1, mean_ = 0, highest_ = 0;  // busy shares; exact, and not of the intervals
  std::vector<double> shares_;
};

}  // namespace cnuas::predict::facility
