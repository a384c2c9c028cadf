#pragma once

namespace cnuas::manage::bmc {

// What a BMC switches: a blade, a switch's ports, or the feed to a rack's blades. No call waits.
class PowerDomain {
 public:
  virtual ~PowerDomain() = default;

  virtual bool power_good() const = 0;
  virtual bool post_complete() const { return power_good(); }

  virtual void switch_on() = 0;
  virtual void switch_off() = 0;
  // Gives its software a chance to end in good order.
  virtual void shut_down() { switch_off(); }
  virtual void reset() {
    if (!power_good()) return;
    switch_off();
    switch_on();
  }
};

}  // namespace cnuas::manage::bmc
