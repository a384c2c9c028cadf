#include "rdma/nic/dcqcn.h"

#include <algorithm>
#include <cmath>

namespace cnuas::rdma {
namespace {

constexpr std::uint64_t kBytesBetweenCnps = 250'000;
constexpr Duration kShortestInterval = std::chrono::microseconds(50);
constexpr unsigned kFastRecoveryPeriods = 5;
// After this many more, each increase is a step larger. Sooner, the queue overshoots and then runs dry.
constexpr unsigned kPeriodsPerStep = 30;

// The paper has 1/256 for the gain and a thousandth of the link for the increase. A period here is
// milliseconds long, so with those values flows would take many seconds to even out.
constexpr double kGain = 1.0 / 32;
constexpr double kAdditiveIncrease = 1.0 / 400;
constexpr double kLowestRate = 1.0 / 256;
// By then the rate is back at the link's, and alpha is as good as 0.
constexpr unsigned kPeriodsToForget = 256;

}  // namespace

Duration cnp_interval(BitRate link) {
  return std::max(kShortestInterval, time_to_send(kBytesBetweenCnps, link));
}

// The period is a little longer than the interval, so that a steady stream of CNPs lets none go by.
Dcqcn::Dcqcn(BitRate link)
    : link_(static_cast<double>(link.bits_per_second())),
      period_(cnp_interval(link) * 11 / 10),
      current_(link_),
      target_(link_) {}

BitRate Dcqcn::rate() const { return BitRate::bps(std::llround(current_)); }

void Dcqcn::on_cnp(Instant now) {
  catch_up(now);
  target_ = current_;
  current_ = std::max(current_ * (1 - alpha_ / 2), link_ * kLowestRate);
  alpha_ += kGain * (1 - alpha_);
  quiet_periods_ = 0;
  period_end_ = now + period_;
}

void Dcqcn::on_sent(Instant now, std::uint64_t bytes) {
  catch_up(now);
  gate_.charge(now, bytes, rate());
}

// Fast recovery towards the rate before the cut, then additive increase, then hyper increase.
void Dcqcn::catch_up(Instant now) {
  for (; period_end_ <= now; period_end_ += period_) {
    if (++quiet_periods_ == kPeriodsToForget) {
      current_ = target_ = link_;
      alpha_ = 1;
      period_end_ = kNever;
      return;
    }
    alpha_ *= 1 - kGain;
    const unsigned steps = (quiet_periods_ + kPeriodsPerStep - kFastRecoveryPeriods - 1) / kPeriodsPerStep;
    target_ = std::min(link_, target_ + steps * kAdditiveIncrease * link_);
    current_ = (current_ + target_) / 2;
  }
}

}  // namespace cnuas::rdma
