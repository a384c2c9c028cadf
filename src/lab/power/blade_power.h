// A blade as something that is switched on and off, and draws power.
#pragma once

#include "lab/blades/accelerators.h"
#include "lab/blades/blade.h"
#include "manage/bmc/power_domain.h"

namespace cnuas::lab {

class BladePower final : public manage::bmc::PowerDomain {
 public:
  // `scale` is applied to all that it draws.
  BladePower(Scheduler& scheduler, Blade& blade, const Accelerators& accelerators, double scale);

  // What the blade draws at most, before scaling.
  static double peak_watts(const Blade& blade);
  const Blade& blade() const { return blade_; }
  double scale() const { return scale_; }

  bool power_good() const override;
  bool post_complete() const override;
  void switch_on() override;
  void switch_off() override;
  void shut_down() override;
  void reset() override;

  // Without its feed it is off. When the feed returns, it goes back to the state that it had.
  void set_feed(bool fed);
  // Throws Failure, with the way out, if it has none.
  void require_feed() const;

  // Takes the measure of the time since the last call.
  void measure();
  double busy_fraction() const { return power_good() ? processors_ : 0; }
  // What it would draw if it were fed.
  double demand_watts() const;
  double watts() const { return fed_ ? demand_watts() : 0; }

 private:
  void cut();
  void start_when_stopped();

  Scheduler& scheduler_;
  Blade& blade_;
  const Accelerators& boards_;
  double scale_;
  bool fed_ = true;
  bool on_when_fed_ = false;
  Timer starting_;

  Instant measured_;
  std::uint64_t bytes_moved_ = 0;
  double processors_ = 0;  // these are fractions of their utmost
  double adapters_ = 0;
  double accelerators_ = 0;
};

}  // namespace cnuas::lab
