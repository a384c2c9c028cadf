#include "predict/network/transport/nscc.h"

#include <algorithm>

namespace cnuas::predict {
namespace {

// The gains are stated for 100 Gb/s and this round trip, and grow with the fabric's bandwidth-delay product.
constexpr Nanos kReferenceRoundTrip = 12 * kMicrosecond;
constexpr std::int64_t kReferenceBdp = 150'000;
constexpr Nanos kHardlyAnyDelay = kMicrosecond;
constexpr std::int64_t kPicosInNano = 1000;

}  // namespace

Nscc::Nscc(BitRate line_rate, const Transport& transport) : line_rate_(line_rate), base_round_trip_(kNoTime) {
  take_round_trip(transport.base_round_trip.count());
  resize(largest_window_, transport);
}

void Nscc::resume_from(const Nscc& last_message) {
  window_ = last_message.window_;
  average_delay_ = last_message.average_delay_;
  base_round_trip_ = last_message.base_round_trip_;
  largest_window_ = last_message.largest_window_;
}

void Nscc::resize(std::int64_t window, const Transport& transport) {
  window_ = std::max<std::int64_t>(transport.packet_bytes(), std::min(window, largest_window_));
}

void Nscc::take_round_trip(Nanos round_trip) {
  if (round_trip >= base_round_trip_) return;
  base_round_trip_ = round_trip;
  largest_window_ = std::min(kMaxBufferBytes, bytes_in(Duration(round_trip), line_rate_) * 3 / 2);
}

void Nscc::average_in(Nanos delay) {
  constexpr std::int64_t kSamples = 80;
  average_delay_ += (delay * kPicosInNano - average_delay_) / kSamples;
}

std::int64_t Nscc::for_this_fabric(std::int64_t bytes, const Transport& transport) const {
  const std::int64_t bdp = std::min(kMaxBufferBytes, bytes_in(transport.base_round_trip, line_rate_));
  return std::min(kMaxBufferBytes, scale(bytes, bdp, kReferenceBdp));
}

void Nscc::on_ack(std::int64_t bytes, bool marked, Nanos round_trip, std::int64_t in_flight, Nanos now,
                  const Transport& transport) {
  const Nanos target = transport.nscc_target_delay.count();
  Nanos delay = average_delay_ / kPicosInNano;
  if (round_trip != kNoTime) {
    take_round_trip(round_trip);
    delay = round_trip - base_round_trip_;
    // A long delay with no mark is from a queue that has gone since.
    average_in(!marked && delay > target ? base_round_trip_ / 4 : delay);
  }
  bytes_in_period_ += bytes;
  bytes_since_growth_ += bytes;
  bytes_to_ignore_ -= bytes;
  if (adapt_quickly(delay > 4 * target, marked, in_flight, now, transport)) return;

  if (!marked) {
    grow(bytes, delay, transport);
  } else if (delay >= target) {
    shrink(now, transport);
  }
  apply_growth(now, transport);
}

void Nscc::on_trimmed(Nanos round_trip, std::int64_t in_flight, Nanos now, const Transport& transport) {
  take_round_trip(round_trip);
  // Its header passed the full queue, so the delay that it would have had is assumed.
  average_in(transport.base_round_trip.count());
  bytes_to_ignore_ -= transport.packet_bytes();
  was_trimmed_ = true;
  if (!adapt_quickly(true, true, in_flight, now, transport)) on_lost(transport.packet_bytes(), transport);
}

// In a heavy incast, the window becomes at once what arrived in the last period. The marks on what was then
// in flight tell nothing new. True if the answer is to have no other effect.
bool Nscc::adapt_quickly(bool overloaded, bool marked, std::int64_t in_flight, Nanos now,
                         const Transport& transport) {
  if (bytes_to_ignore_ <= 0 || !marked) {
    if (now <= period_ends_at_) return false;
    const std::int64_t achieved = std::exchange(bytes_in_period_, 0);
    const bool whole_period = period_ends_at_ != kLongAgo;
    period_ends_at_ = now + base_round_trip_ + transport.nscc_target_delay.count();
    if (!whole_period || !(overloaded || was_trimmed_) || achieved >= largest_window_ / 8) return false;
    resize(achieved, transport);
    bytes_to_ignore_ = in_flight;
    was_trimmed_ = false;
  }
  growth_ = bytes_since_growth_ = 0;
  return true;
}

void Nscc::grow(std::int64_t bytes, Nanos delay, const Transport& transport) {
  const std::int64_t payload = transport.payload_bytes;
  const Nanos margin = transport.nscc_target_delay.count() - delay;
  if (margin <= 0) {
    growth_ += bytes * for_this_fabric(5 * payload, transport);
    return;
  }
  // A whole window has met no queue.
  bytes_without_delay_ = delay < kHardlyAnyDelay ? bytes_without_delay_ + bytes : 0;
  grows_fast_ = delay < kHardlyAnyDelay && (grows_fast_ || bytes_without_delay_ > window_);
  if (grows_fast_) return resize(window_ + for_this_fabric(bytes, transport) / 4, transport);
  growth_ += bytes * for_this_fabric(scale(4 * payload, margin, kReferenceRoundTrip), transport);
}

void Nscc::shrink(Nanos now, const Transport& transport) {
  grows_fast_ = false;
  bytes_without_delay_ = 0;
  const std::int64_t excess = average_delay_ - transport.nscc_target_delay.count() * kPicosInNano;
  if (excess <= 0 || now - shrunk_at_ <= base_round_trip_) return;
  resize(window_ - std::min(window_ / 2, scale(window_, excess, average_delay_) * 4 / 5), transport);
  shrunk_at_ = now;
}

// Every flow also gains the same small amount each round trip, which evens their windows out.
void Nscc::apply_growth(Nanos now, const Transport& transport) {
  constexpr std::int64_t kPacketsAtOnce = 8;
  const bool round_is_over = now - grown_at_ > transport.base_round_trip.count();
  if (!round_is_over && bytes_since_growth_ <= kPacketsAtOnce * transport.packet_bytes()) return;
  const std::int64_t for_fairness =
      round_is_over ? for_this_fabric(transport.payload_bytes, transport) * 3 / 20 : 0;
  resize(window_ + growth_ / window_ + for_fairness, transport);
  if (round_is_over) grown_at_ = now;
  growth_ = bytes_since_growth_ = 0;
}

}  // namespace cnuas::predict
