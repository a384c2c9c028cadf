#pragma once

#include "predict/network/settings.h"
#include "predict/network/transport/telemetry.h"

namespace cnuas::predict {

// The sender's side of HPCC (Li and others, SIGCOMM 2019, algorithm 1). From the switches' reports it works
// out the load of the busiest link on its path, and divides its rate by how far that is from the target.
class Hpcc {
 public:
  static constexpr std::int64_t kFullLoad = 1 << 20;

  // The busiest link between two answers.
  struct Measurement {
    std::int64_t load = -1;  // in units of 1 / kFullLoad; negative until a link is added
    Nanos interval = 0;

    // A queue of `window_bytes` counts as a full load on a link of the `line_rate`.
    void add(const HopReport& earlier, const HopReport& later, BitRate line_rate, std::int64_t window_bytes);
  };

  Hpcc() = default;
  explicit Hpcc(BitRate line_rate) : rate_(line_rate), reference_(line_rate) {}

  BitRate rate() const { return rate_; }
  // The state that the connection's next message starts with.
  Hpcc for_next_message() const;
  // For an answer that acknowledges `acked` packets, when `sent` have been sent.
  void on_answer(const Measurement& measured, std::uint32_t acked, std::uint32_t sent, BitRate line_rate,
                 const Transport& transport);

  void archive(Archive& archive) { archive(rate_, reference_, load_, stage_, round_ends_after_); }

 private:
  BitRate rate_;
  // Every answer sets the rate from this one, which changes once a round trip. So the answers that tell of
  // the same queue do not cut the rate again and again.
  BitRate reference_;
  std::int64_t load_ = kFullLoad;  // smoothed over a round trip
  std::uint32_t stage_ = 0;        // round trips of additive increase in a row
  std::uint32_t round_ends_after_ = 0;
};

}  // namespace cnuas::predict
