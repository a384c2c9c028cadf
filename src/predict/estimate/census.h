// Which of a plan's collectives are alike, how often each comes, and what simulating it costs.
#pragma once

#include "predict/training/simulation.h"

namespace cnuas::predict {

// Operations of one pattern and size, on groups of one size. Packets here are those between servers, which
// are what takes a simulation's time.
struct Family {
  double packets = 0;
  double packets_of_a_round = 0;  // in which each of its series runs once
  std::uint32_t repeats = 0;      // of its longest series
};

// The times that the same ranks meet in a family.
struct MeetingSeries {
  std::uint32_t family = 0;
  std::uint32_t meetings = 0;
  double packets_of_a_meeting = 0;
};

class Census {
 public:
  explicit Census(const Experiment& experiment);

  const std::vector<Family>& families() const { return families_; }
  const std::vector<MeetingSeries>& series() const { return series_; }
  std::uint32_t family_of(std::uint32_t operation) const { return series_[series_of(operation)[0]].family; }
  // By group.
  const std::vector<std::uint32_t>& series_of(std::uint32_t operation) const {
    return series_by_group_[list_of_operation_[operation]];
  }

 private:
  std::vector<Family> families_;
  std::vector<MeetingSeries> series_;
  std::vector<std::vector<std::uint32_t>> series_by_group_;  // for each family and grouping that go together
  std::vector<std::uint32_t> list_of_operation_;
};

// Whether some ranks never wait for some others, even through third ones, as with several jobs.
bool has_independent_ranks(const Plan& plan);

}  // namespace cnuas::predict
