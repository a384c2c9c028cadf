// Reads the shelf's modules in turn, for ever. That blocks, so it has a thread of its own.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "manage/modbus/master.h"
#include "manage/shelf/readings.h"
#include "os/event_loop.h"

namespace cnuas::manage::bmc {

class Sweeper {
 public:
  struct Report {
    std::size_t module = 0;
    std::optional<shelf::Reading> reading;    // none if it did not answer
    std::optional<shelf::Identity> identity;  // when it answers for the first time, or again
  };

  // `take` is called on the event loop. Throws Failure if the device cannot be opened.
  Sweeper(os::EventLoop& loop, const std::string& device, std::function<void(const Report&)> take);

 private:
  struct Known {
    bool answering = false;
    int misses = 0;
    Instant clock_due = kAtOnce;
  };

  void sweep_for_ever(const std::stop_token& stop);
  Report visit(std::size_t module, bool first_sweep);
  void set_clock(const shelf::Slot& slot);
  void hand_over();

  modbus::Master master_;
  std::array<Known, shelf::kModules> known_;
  std::function<void(const Report&)> take_;
  std::mutex mutex_;
  std::deque<Report> reports_;
  os::Fd doorbell_;
  os::Watch watch_;
  std::jthread thread_;
};

}  // namespace cnuas::manage::bmc
