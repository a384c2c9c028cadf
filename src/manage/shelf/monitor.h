// Keeps a recent reading of each module, for the lab's own reports. It overhears the rack controller's
// sweeps, and asks a module itself only when nobody else has.
#pragma once

#include "manage/modbus/segment.h"
#include "manage/shelf/readings.h"

namespace cnuas::manage::shelf {

class Monitor {
 public:
  Monitor(Scheduler& scheduler, modbus::Segment& segment);

  // It gives the rack controller the first turn.
  void start();
  Readings readings() const;
  // Asks again soon, because something has changed.
  void refresh();
  void forget(std::size_t module) { heard_[module] = {}; }

 private:
  struct Heard {
    std::optional<Reading> reading;
    Instant when;
    Instant next_question;
  };

  void overhear(Bytes request, Bytes reply);
  void ask();

  Scheduler& scheduler_;
  modbus::Segment::Master master_;
  std::array<Heard, kModules> heard_;
  Timer asking_;
  Subscription exchanges_;
};

}  // namespace cnuas::manage::shelf
