#pragma once

#include "predict/network/archive.h"
#include "predict/network/chance.h"
#include "predict/network/settings.h"

namespace cnuas::predict {

// The sender's side of Mellanox DCQCN, as SimAI has it. A change of rate does not wake the link, so the three
// timers need no events: they are caught up whenever the rate is looked at.
class Dcqcn {
 public:
  Dcqcn() = default;
  Dcqcn(BitRate line_rate, BitRate initial_rate) : rate_(initial_rate), line_rate_(line_rate) {}

  BitRate rate() const { return rate_; }
  BitRate line_rate() const { return line_rate_; }
  bool has_seen_congestion() const { return alpha_at_ != kNoTime; }
  // When the rate may change next.
  Nanos next_change() const { return std::min(decrease_pending_ ? decrease_at_ : kNoTime, increase_at_); }

  // Runs the timers up to and including `now`.
  void catch_up(Nanos now, const DcqcnSettings& settings);
  void on_congestion(Nanos now, const DcqcnSettings& settings);
  // For a connection that has been idle until `now`. False if it is back at the line's rate, where an adapter
  // forgets the congestion.
  bool still_slowed_at(Nanos now, const DcqcnSettings& settings);

  void archive(Archive& archive) {
    archive(rate_, line_rate_, target_, alpha_, alpha_at_, decrease_at_, increase_at_, stage_, alpha_pending_,
            decrease_pending_);
  }

 private:
  void update_alpha(Nanos now, const DcqcnSettings& settings);
  void decrease(const DcqcnSettings& settings);
  void increase(const DcqcnSettings& settings);

  BitRate rate_;
  BitRate line_rate_;
  BitRate target_;
  Fraction alpha_ = Fraction::one();
  Nanos alpha_at_ = kNoTime;
  Nanos decrease_at_ = kNoTime;
  Nanos increase_at_ = kNoTime;
  std::uint32_t stage_ = 0;
  bool alpha_pending_ = false;
  bool decrease_pending_ = false;
};

}  // namespace cnuas::predict
