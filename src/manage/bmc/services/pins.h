// The BMC's side of its GPIO pins.
#pragma once

#include <functional>
#include <optional>

#include "base/observers.h"
#include "manage/bmc/sideband.h"
#include "os/event_loop.h"

namespace cnuas::manage::bmc {

class PinBank {
 public:
  // With a `chip` (/dev/gpiochipN), the pins are the kernel's GPIO lines. Without one, outputs go to `send`
  // and inputs come through take_inputs().
  PinBank(os::EventLoop& loop, const std::string& chip, std::function<void(Pins)> send);

  bool asserted(Pin pin) const { return ((inputs_ | outputs_) & pin) != 0; }
  void drive(Pin pin, bool asserted);
  void take_inputs(Pins inputs);
  // Told of each input that changes.
  Observers<Pin, bool>& edges() { return edges_; }

 private:
  void claim_lines(os::EventLoop& loop, const std::string& chip);
  void read_edge();

  std::function<void(Pins)> send_;
  Pins inputs_ = 0;
  Pins outputs_ = 0;
  Observers<Pin, bool> edges_;
  os::Fd lines_;
  std::optional<os::Watch> watch_;
};

}  // namespace cnuas::manage::bmc
