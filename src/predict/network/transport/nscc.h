#pragma once

#include "predict/network/archive.h"
#include "predict/network/settings.h"

namespace cnuas::predict {

// Ultra Ethernet's network-signal congestion control, with the constants of the consortium's simulator,
// htsim. It keeps a window by two signs: an ECN mark tells of a queue as it is now, and the delay of one as
// it was.
//
//                delay below the target             delay at or above it
//   no mark      grow in proportion to the margin   grow a little: the queue is draining
//   mark         hold                               shrink by the share of the excess, once a round trip
class Nscc {
 public:
  Nscc() = default;
  Nscc(BitRate line_rate, const Transport& transport);

  std::int64_t window_bytes() const { return window_; }
  void resume_from(const Nscc& last_message);

  // `bytes` have arrived and `in_flight` have not yet. The round trip may be kNoTime.
  void on_ack(std::int64_t bytes, bool marked, Nanos round_trip, std::int64_t in_flight, Nanos now,
              const Transport& transport);
  void on_trimmed(Nanos round_trip, std::int64_t in_flight, Nanos now, const Transport& transport);
  void on_lost(std::int64_t bytes, const Transport& transport) { resize(window_ - bytes, transport); }

  void archive(Archive& archive) {
    archive(line_rate_, base_round_trip_, window_, largest_window_, average_delay_, growth_,
            bytes_since_growth_, grown_at_, shrunk_at_, bytes_without_delay_, period_ends_at_,
            bytes_in_period_, bytes_to_ignore_, grows_fast_, was_trimmed_);
  }

 private:
  void resize(std::int64_t window, const Transport& transport);
  void take_round_trip(Nanos round_trip);
  void average_in(Nanos delay);
  bool adapt_quickly(bool overloaded, bool marked, std::int64_t in_flight, Nanos now,
                     const Transport& transport);
  void grow(std::int64_t bytes, Nanos delay, const Transport& transport);
  void shrink(Nanos now, const Transport& transport);
  void apply_growth(Nanos now, const Transport& transport);
  std::int64_t for_this_fabric(std::int64_t bytes, const Transport& transport) const;

  static constexpr Nanos kLongAgo = -kMaxDuration;

  BitRate line_rate_;
  Nanos base_round_trip_ = 0;  // the shortest so far
  std::int64_t window_ = 0;
  std::int64_t largest_window_ = 0;
  std::int64_t average_delay_ = 0;  // in picoseconds
  std::int64_t growth_ = 0;         // still to be applied, times the window
  std::int64_t bytes_since_growth_ = 0;
  Nanos grown_at_ = kLongAgo;
  Nanos shrunk_at_ = kLongAgo;
  std::int64_t bytes_without_delay_ = 0;
  Nanos period_ends_at_ = kLongAgo;  // these three are for `adapt_quickly`
  std::int64_t bytes_in_period_ = 0;
  std::int64_t bytes_to_ignore_ = 0;
  bool grows_fast_ = false;
  bool was_trimmed_ = false;
};

}  // namespace cnuas::predict
