// All that `--manage` adds to a lab: a power shelf in each rack, and the BMCs.
#pragma once

#include <deque>

#include "lab/rack_power.h"

namespace cnuas::lab {

class Lab;

class Management {
 public:
  // Throws Failure if a program that it needs is missing.
  explicit Management(Lab& lab);
  ~Management();

  // Those that have a blade in the lab, in the plan's order.
  std::deque<RackPower>& racks() { return racks_; }
  // Throws InputError for an unknown name.
  RackPower& rack_named(std::string_view name);

  // What has yet to come up for the first time, in words.
  std::vector<std::string> awaited();
  // Why one of those never will; otherwise empty.
  const std::string& failure() const { return failure_; }

 private:
  void add_rack(rdma::Switch& top);
  void note_death(const std::string& words);
  void measure();

  Lab& lab_;
  std::string failure_;
  ProgramMeter meter_;
  std::deque<BladePower> blades_;
  std::deque<RackPower> racks_;
  Timer measuring_;
};

}  // namespace cnuas::lab
