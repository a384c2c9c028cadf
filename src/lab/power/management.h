// All that `--manage` adds to a lab: a power shelf in each rack, and the BMCs.
#pragma once

#include <deque>

#include "lab/blades/blades.h"
#include "lab/blades/guest.h"
#include "lab/power/rack_power.h"
#include "manage/bmc/board/board.h"

namespace cnuas::lab {

class Management {
 public:
  // Throws Failure if a program that it needs is missing.
  Management(os::EventLoop& loop, const LabDirectory& directory, Fabric& fabric, Blades& blades,
             const Accelerators& accelerators);
  ~Management();

  // Those that have a blade in the lab, in the plan's order.
  std::deque<RackPower>& racks() { return racks_; }
  // Each rack's controller and switch, and then the blades.
  std::deque<manage::bmc::Board>& boards() { return boards_; }
  const BladePower& power_of(const Blade& blade) const { return powers_.at(&blade); }
  // These throw InputError for an unknown name.
  RackPower& rack_named(std::string_view name);
  manage::bmc::Board& board_named(std::string_view name);
  // Where users join a guest's console, which they share with its BMC.
  const std::filesystem::path& console_socket(const Guest& guest) const;

  // What has yet to come up for the first time, in words.
  std::vector<std::string> awaited();
  // Why one of those never will; otherwise empty.
  const std::string& failure() const { return failure_; }

 private:
  // Does nothing to a blade that has its power already.
  BladePower& give_power(Blade& blade, double scale);
  void add_rack(rdma::Switch& top);
  void note_death(const std::string& words);
  void add_board(manage::bmc::BoardSpec spec);
  void measure();
  void tick();

  os::EventLoop& loop_;
  const LabDirectory& directory_;
  const ManagePlan& plan_;
  Blades& blades_;
  const Accelerators& accelerators_;
  std::string failure_;
  std::map<const Blade*, BladePower> powers_;
  std::deque<RackPower> racks_;
  std::map<const Guest*, manage::bmc::Console> consoles_;
  std::deque<manage::bmc::Board> boards_;
  Timer measuring_;
  Timer ticking_;
};

}  // namespace cnuas::lab
