#include "predict/network/transport/dcqcn.h"

#include <algorithm>

namespace cnuas::predict {

void Dcqcn::catch_up(Nanos now, const DcqcnSettings& settings) {
  for (Nanos due = next_change(); due <= now; due = next_change()) {
    if (due == increase_at_) {
      increase(settings);
    } else {
      decrease(settings);
    }
  }
}

void Dcqcn::on_congestion(Nanos now, const DcqcnSettings& settings) {
  if (!has_seen_congestion()) {
    target_ = rate_;
    alpha_at_ = now + settings.alpha_interval.count();
    decrease_at_ = now + settings.decrease_interval.count() + 1;
  } else {
    catch_up(now, settings);
    update_alpha(now, settings);
    alpha_pending_ = true;
    if (decrease_at_ <= now)
      decrease_at_ += ((now - decrease_at_) / settings.decrease_interval.count() + 1) *
                      settings.decrease_interval.count();
  }
  decrease_pending_ = true;
}

bool Dcqcn::still_slowed_at(Nanos now, const DcqcnSettings& settings) {
  // Both approach their ends by fractions, and so never quite get there.
  const auto recovered = [this] { return !decrease_pending_ && rate_ >= line_rate_ - line_rate_ / 100; };
  constexpr Nanos kStepsToForget = 10'000;
  while (!recovered() && next_change() <= now) catch_up(next_change(), settings);
  if (recovered()) return false;
  update_alpha(std::min(now, alpha_at_ + kStepsToForget * settings.alpha_interval.count()), settings);
  alpha_at_ = std::max(alpha_at_, now);
  return true;
}

void Dcqcn::update_alpha(Nanos now, const DcqcnSettings& settings) {
  if (alpha_at_ > now) return;
  const Nanos steps = (now - alpha_at_) / settings.alpha_interval.count() + 1;
  alpha_at_ += steps * settings.alpha_interval.count();
  const Fraction added = std::exchange(alpha_pending_, false) ? settings.gain : Fraction();
  alpha_ = (alpha_ * settings.gain.rest() + added) * settings.gain.rest().to_the(steps - 1);
}

void Dcqcn::decrease(const DcqcnSettings& settings) {
  update_alpha(decrease_at_, settings);
  if (settings.clamp_target_rate || stage_ > 0) target_ = rate_;
  const Fraction kept = Fraction::of_units(alpha_.units() / 2).rest();
  rate_ =
      std::max(settings.min_rate, BitRate::bps(static_cast<std::int64_t>(kept.of(rate_.bits_per_second()))));
  stage_ = 0;
  decrease_pending_ = false;
  increase_at_ = decrease_at_ + settings.increase_interval.count();
  decrease_at_ += settings.decrease_interval.count();
}

void Dcqcn::increase(const DcqcnSettings& settings) {
  if (stage_ >= settings.fast_recovery_times) {
    const bool first = stage_ == settings.fast_recovery_times;
    target_ = std::min(line_rate_, target_ + (first ? settings.additive_increase : settings.hyper_increase));
  }
  rate_ = rate_ / 2 + target_ / 2;
  ++stage_;
  increase_at_ += settings.increase_interval.count();
}

}  // namespace cnuas::predict
