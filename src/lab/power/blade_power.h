// A blade as something that is switched on and off, and draws power.
#pragma once

#include "lab/power/program_meter.h"
#include "manage/bmc/power_domain.h"

namespace cnuas::lab {

struct Blade;
class Lab;

class BladePower final : public manage::bmc::PowerDomain {
 public:
  // `scale` is applied to all that it draws.
  BladePower(Lab& lab, Blade& blade, ProgramMeter& meter, double scale);

  // What the blade draws at most, before scaling.
  static double peak_watts(const Blade& blade);
  double scale() const { return scale_; }

  bool power_good() const override;
  bool post_complete() const override;
  void switch_on() override;
  void switch_off() override;
  void shut_down() override;
  void reset() override;

  // Without its feed it is off. When the feed returns, it goes back to the state that it had.
  void set_feed(bool fed);
  // These throw Failure, with the remedy.
  void require_feed() const;
  void require_power() const;

  // Takes the measure of the time since the last call.
  void measure();
  double busy_fraction() const { return power_good() ? processors_ : 0; }
  // What it would draw if it were fed.
  double demand_watts() const;
  double watts() const { return fed_ ? demand_watts() : 0; }

 private:
  void cut();
  void end_programs();
  void start_when_stopped();
  void ask_guest_to_power_off();
  void look_for_survivors();
  void set_links(bool enabled);

  Lab& lab_;
  Scheduler& scheduler_;
  Blade& blade_;
  ProgramMeter& meter_;
  double scale_;
  bool fed_ = true;
  bool on_when_fed_ = false;
  bool host_on_ = true;  // in host mode
  int kills_under_way_ = 0;
  Instant grace_ends_ = kNever;
  Instant post_ends_ = kAtOnce;
  os::Fd farewell_;  // the session in which a guest powers itself off
  Timer starting_;
  Timer shutting_down_;

  Instant measured_;
  double guest_seconds_ = 0;
  std::uint64_t bytes_moved_ = 0;
  double processors_ = 0;  // these are fractions of their utmost
  double adapters_ = 0;
  double accelerators_ = 0;
};

}  // namespace cnuas::lab
