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
// them, it repeats until a flow is about to send its last packet or a lossy link its next loss,
// or something comes from outside.
// States are compared in full, not by hash. The search is Brent's, at instants tied to one sending port.
class SteadyState {
 public:
  using Stations = std::span<Station* const>;

  explicit SteadyState(FlowTable& table) : table_(&table) {}

  Nanos next_check() const { return next_check_; }
  bool found() const { return period_ != 0; }
  // Once found: how far the stations can be moved.
  Nanos holds_until() const { return found_at_ + periods_ * period_; }

  // The stations must all stand at `now`.
  void check(Stations stations, Nanos now);
  // Moves the stations by the whole periods that end by `time`, and gives their new time.
  Nanos jump(Stations stations, Nanos time);
  // Starts the search again, because something came from outside.
  void reset(Nanos now);

 private:
  // A port, or what is on its way to a node.
  struct Part {
    Station* station = nullptr;
    Node* node = nullptr;  // null for a port
    PortIndex port = 0;
    std::size_t begin = 0;  // its part of `reference_`
    std::size_t end = 0;
    PortCounters counters;
    std::int64_t before_loss = 0;  // at the reference, and then what a period takes off it
  };
  using Words = std::vector<std::int64_t>;

  bool find_anchor(Stations stations, Nanos now);
  bool is_regular(FlowId flow) const;
  void take_reference(Stations stations, Nanos now);
  bool matches_reference(Nanos now);
  static void describe_briefly(const Part& part, Nanos now, Words& words);
  void describe(const Part& part, Nanos now, Words& words) const;
  void describe(const Packet& packet, std::int64_t detail, Words& words) const;
  void describe_flow(FlowId flow, Nanos now, Words& words) const;
  void count_periods(Nanos now);

  FlowTable* table_;
  Nanos next_check_ = 0;
  Station* anchor_station_ = nullptr;
  PortIndex anchor_ = 0;
  std::uint32_t looks_in_vain_ = 0;
  std::uint32_t checks_left_ = 0;
  std::uint32_t checks_allowed_ = 0;
  std::uint64_t irregularities_seen_ = 0;
  std::uint64_t next_reference_at_work_ = 0;  // so that describing costs less than simulating

  Nanos reference_time_ = 0;
  std::uint64_t reference_changes_ = 0;
  Words reference_;
  std::vector<Part> parts_;
  std::vector<std::pair<FlowId, std::uint32_t>>
      acked_;  // by flow, ascending: at the reference, then per period
  Words scratch_;
  std::size_t last_difference_ = 0;

  Nanos found_at_ = 0;
  Nanos period_ = 0;
  std::int64_t periods_ = 0;
};

}  // namespace cnuas::predict
