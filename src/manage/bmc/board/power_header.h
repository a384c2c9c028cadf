// What a board does with its power and reset buttons, as an ATX board would.
#pragma once

#include "base/scheduler.h"
#include "manage/bmc/power_domain.h"
#include "manage/bmc/sideband.h"

namespace cnuas::manage::bmc {

class PowerHeader {
 public:
  // On real boards it is four seconds.
  static constexpr Duration kHoldToForceOff = std::chrono::seconds(1);

  PowerHeader(Scheduler& scheduler, PowerDomain& power)
      : power_(power), held_(scheduler, [&power] { power.switch_off(); }) {}

  // When it is off, a press switches it on. When it is on, a short press shuts it down and a long one cuts
  // it.
  void follow(Pins outputs) {
    const Pins pressed = outputs & ~outputs_, released = outputs_ & ~outputs;
    outputs_ = outputs;
    if ((pressed & kResetOut) != 0) power_.reset();
    if ((pressed & kPowerOut) != 0)
      power_.power_good() ? held_.arm_after(kHoldToForceOff) : power_.switch_on();
    if ((released & kPowerOut) != 0 && held_.armed()) {
      held_.cancel();
      power_.shut_down();
    }
  }

  Pins outputs() const { return outputs_; }

 private:
  PowerDomain& power_;
  Pins outputs_ = 0;
  Timer held_;
};

}  // namespace cnuas::manage::bmc
