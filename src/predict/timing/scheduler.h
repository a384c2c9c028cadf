// The discrete-event scheduler. Jobs pass through the stages of a pipeline, and each stage takes a lane of a
// station for a time that is known beforehand.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "predict/timing/picos.h"

namespace cnuas::predict::timing {

inline constexpr std::size_t kMaxPipelines = 4096;
inline constexpr std::size_t kMaxStages = 16'000'000;
inline constexpr std::int64_t kMaxEvents = 100'000'000;
// Bounds the memory of a run whose jobs arrive faster than they are served.
inline constexpr std::size_t kMaxBacklog = 10'000'000;

// One copy of a component.
struct Station {
  std::string name;
  std::uint32_t lanes = 1;
};

struct Stage {
  std::string name;
  std::uint32_t station = 0;
  Picos service{};
  std::vector<std::uint32_t> after;  // stages of the same job; there is no cycle among them
};

struct Pipeline {
  std::string name;
  std::string place;  // for messages
  std::vector<Stage> stages;
  std::int64_t jobs = 1;
  Picos start{};
  Picos interval{};      // between jobs
  bool poisson = false;  // the interval is then a mean
  std::uint64_t seed = 1;
  std::int64_t in_flight = 0;  // a job is held back while this many are unfinished; 0 for no limit
};

struct Workload {
  std::vector<Station> stations;
  std::vector<Pipeline> pipelines;
};

// One stage of one job.
struct Event {
  std::uint32_t pipeline = 0;
  std::uint32_t job = 0;
  std::uint32_t stage = 0;
  std::uint32_t lane = 0;
  Picos submit{};
  Picos start{};
  Picos completion{};

  Picos queue() const { return start - submit; }
};

class Tally {
 public:
  void add(Picos time) {
    ++count_;
    sum_ += time.count();
    max_ = time > max_ ? time : max_;
  }
  std::int64_t count() const { return count_; }
  double sum() const { return static_cast<double>(sum_); }
  Picos mean() const {
    return Picos(count_ == 0 ? 0 : static_cast<std::int64_t>((sum_ + count_ / 2) / count_));
  }
  Picos max() const { return max_; }

 private:
  std::int64_t count_ = 0;
  Picos max_{};
  __int128_t sum_ = 0;
};

struct Summary {
  Picos end{};
  std::int64_t events = 0;
  std::vector<Tally> queue, service;  // by station
  std::vector<Tally> latency;         // of jobs, by pipeline
};

// A station serves in the order of submission, and ties go by pipeline, then job, then stage. Work takes the
// lowest lane that is free, or else the first to become so. `on_event` hears of events in that same order.
// Throws InputError if time overflows or the backlog passes its limit.
Summary schedule(const Workload& workload, const std::function<void(const Event&)>& on_event = {});

}  // namespace cnuas::predict::timing
