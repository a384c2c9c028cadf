#include "predict/network/transport/hpcc.h"

#include <algorithm>

namespace cnuas::predict {
namespace {

// These keep the products inside 64 bits, and are far from any load that leaves the rate between its limits.
constexpr std::int64_t kLeastLoad = Hpcc::kFullLoad >> 10;
constexpr std::int64_t kMostLoad = Hpcc::kFullLoad << 12;

}  // namespace

void Hpcc::Measurement::add(const HopReport& earlier, const HopReport& later, BitRate line_rate,
                            std::int64_t window_bytes) {
  const Nanos between = std::max<Nanos>(1, later.time - earlier.time);
  const std::int64_t sending =
      scale((later.sent_bytes - earlier.sent_bytes) * kFullLoad, 8 * kSecond, later.rate.bits_per_second()) /
      between;
  // The lesser of the two queues leaves out a passing burst.
  const std::int64_t windows = std::min(earlier.queue_bytes, later.queue_bytes) * kFullLoad / window_bytes;
  const std::int64_t sum =
      std::min(kMostLoad, sending + scale(std::min(windows, kMostLoad), line_rate, later.rate));
  if (sum > load) *this = {sum, between};
}

Hpcc Hpcc::for_next_message() const {
  Hpcc next = *this;
  next.round_ends_after_ = 0;
  return next;
}

void Hpcc::on_answer(const Measurement& measured, std::uint32_t acked, std::uint32_t sent, BitRate line_rate,
                     const Transport& transport) {
  const HpccSettings& settings = transport.hpcc;
  const bool round_ends = acked > round_ends_after_;
  if (round_ends) round_ends_after_ = sent;
  if (measured.load < 0 || (!round_ends && !settings.fast_react)) return;

  const Nanos round_trip = transport.base_round_trip.count();
  load_ += scale(measured.load - load_, std::min(measured.interval, round_trip), round_trip);
  const auto target = static_cast<std::int64_t>(settings.target_load.of(kFullLoad));
  const bool multiplies = load_ >= target || stage_ >= settings.max_stage;
  const BitRate scaled =
      multiplies ? BitRate::bps(scale(reference_.bits_per_second(), target, std::max(load_, kLeastLoad)))
                 : reference_;
  rate_ = std::min(line_rate, std::max(settings.min_rate, scaled + settings.additive_increase));
  if (!round_ends) return;
  reference_ = rate_;
  stage_ = multiplies ? 0 : stage_ + 1;
}

}  // namespace cnuas::predict
