// DCQCN (Zhu et al., "Congestion Control for Large-Scale RDMA Deployments", SIGCOMM 2015).
//
// The paper's timers are about 50 us at 40 Gb/s. Ours are the time that the link takes to carry as many
// bytes, so the loop behaves alike at the far lower rates that a lab can sustain.
#pragma once

#include "rdma/fabric/shaping.h"

namespace cnuas::rdma {

// The least time between two CNPs for one queue pair.
Duration cnp_interval(BitRate link);

// One queue pair's reaction point. It has no timer: each call first catches up with the time.
class Dcqcn {
 public:
  explicit Dcqcn(BitRate link);

  void on_cnp(Instant now);
  void on_sent(Instant now, std::uint64_t bytes);
  const RateGate& gate() const { return gate_; }
  BitRate rate() const;

 private:
  void catch_up(Instant now);

  double link_;
  Duration period_;
  double current_;
  double target_;
  double alpha_ = 1;
  unsigned quiet_periods_ = 0;
  Instant period_end_ = kNever;
  RateGate gate_;
};

}  // namespace cnuas::rdma
