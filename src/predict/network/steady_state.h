#pragma once

#include <span>
#include <vector>

#include "predict/network/station.h"

namespace cnuas::predict {

// Finds that a closed set of stations has become periodic, and moves it forward by whole periods.
//
// Why this changes no result: the engine is deterministic, and looks at times only relative to now and at
// sequence numbers only relative to one another, until a flow reaches its last packet. So if the whole state,
// described in those relative terms, is equal at two instants with no start, notice or random draw between
// them, it repeats until a flow is about to send its last packet or something comes from outside.
// States are compared in full, not by hash. The search is Brent's, at instants tied to one sending port.
class SteadyState {
 public:
  using Stations = std::span<Station* const>;

  explicit SteadyState(FlowTable& table) : table_(&table) {}

  Nanos next_check() const { return next_check_; }
  bool found() const { return period_ != 0; }
  // Once found: how far the stations can be moved.
  Nanos holds_until() const { return found_at_ + periods_ * period_; }

  // The stations must all stand at `now`, with no letters between them.
  void check(Stations stations, Nanos now);
  // Moves the stations by the whole periods that end by `time`, and gives their new time.
  Nanos jump(Stations stations, Nanos time);
  // Starts the search again, because something came from outside.
  void reset(Nanos now);

 private:
  struct Seen {
    Port* port = nullptr;
    std::size_t begin = 0;  // its part of `reference_`
    std::size_t end = 0;
    PortCounters counters;
  };

  const Port* find_anchor(Stations stations, Nanos now);
  void take_reference(Stations stations, Nanos now);
  bool matches_reference(Nanos now);
  void describe(const Port& port, Nanos now, std::vector<std::int64_t>& words) const;
  void count_periods(Nanos now);

  FlowTable* table_;
  Nanos next_check_ = 0;
  const Port* anchor_ = nullptr;
  std::uint32_t checks_left_ = 0;
  std::uint32_t checks_allowed_ = 0;

  Nanos reference_time_ = 0;
  std::uint64_t reference_changes_ = 0;
  std::vector<std::int64_t> reference_;
  std::vector<Seen> ports_;
  std::vector<std::pair<FlowId, std::uint32_t>>
      acked_;  // by flow, ascending: at the reference, then per period
  std::vector<std::int64_t> scratch_;
  std::size_t last_difference_ = 0;

  Nanos found_at_ = 0;
  Nanos period_ = 0;
  std::int64_t periods_ = 0;
};

}  // namespace cnuas::predict
