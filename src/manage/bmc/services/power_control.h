// Host and chassis state on D-Bus, and the button presses that change it.
#pragma once

#include <deque>

#include "manage/bmc/dbus/object.h"
#include "manage/bmc/services/event_log.h"
#include "manage/bmc/services/pins.h"

namespace cnuas::manage::bmc {

class PowerControl {
 public:
  PowerControl(Scheduler& scheduler, dbus::Bus& bus, PinBank& pins, EventLog& log);

 private:
  enum class Step { kNone, kOn, kShutDown, kForceOff, kReset, kPause };

  void request_host(const std::string& transition);
  void request(std::deque<Step> steps);
  void begin_next();
  void press(Pin button, Duration hold, Duration patience);
  void release();
  void advance();
  void give_up();
  void follow(Pin pin, bool asserted);
  void publish();
  bool powered() const { return pins_.asserted(kPowerGood); }

  PinBank& pins_;
  EventLog& log_;
  Step step_ = Step::kNone;
  std::deque<Step> next_steps_;
  Timer hold_;
  Timer patience_;
  dbus::Object host_;
  dbus::Object chassis_;
  dbus::Object boot_;
  dbus::Object boot_once_;
  Subscription edges_;
};

}  // namespace cnuas::manage::bmc
