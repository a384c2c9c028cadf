// The front panel's identify and fault LEDs, and its buttons. The power LED and button are PowerControl's.
#pragma once

#include "manage/bmc/dbus/object.h"
#include "manage/bmc/services/mirror.h"
#include "manage/bmc/services/pins.h"

namespace cnuas::manage::bmc {

class Panel {
 public:
  Panel(Scheduler& scheduler, dbus::Bus& bus, Mirror& mirror, PinBank& pins);

 private:
  void identify(bool lit);
  void follow(Pin pin, bool asserted);
  void look_for_faults();

  Mirror& mirror_;
  PinBank& pins_;
  dbus::Object identify_led_, fault_led_, power_button_, identify_button_;
  Timer identify_ends_;
  Timer looking_;
  Subscription edges_, changes_;
};

}  // namespace cnuas::manage::bmc
