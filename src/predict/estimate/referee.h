// Stands between the ranks and their exchanges, to time each meeting or to predict it instead.
#pragma once

#include "predict/training/exchange.h"

namespace cnuas::predict {

// Along the chain of meetings that has most of each, in nanoseconds.
struct Doubt {
  double sampled_time = 0;  // that was predicted from samples
  double margin = 0;        // of all else

  void raise_to(const Doubt& other) {
    sampled_time = std::max(sampled_time, other.sampled_time);
    margin = std::max(margin, other.margin);
  }
};

// One group in one operation. It begins when its last member comes, or a send when its sender does, and ends
// when the last of those is done.
struct Meeting {
  std::uint32_t operation = 0;
  std::uint32_t group = 0;
  std::span<const NodeId> members;  // those that it waits for
  Nanos begin = kNoTime;

  // The referee's own notes.
  bool overlaps = false;
  bool closes_window = false;
  bool is_warm = false;
  std::uint32_t turn = 0;
  Nanos decided_at = 0;
  Doubt doubt;
};

class Referee : public ExchangeMaker {
 public:
  explicit Referee(const Plan& plan) : plan_(plan) {}
  std::unique_ptr<Exchange> make(const Exchange::Setting& setting) final;

  // Asked before the meeting's first message would go.
  virtual bool simulates(Meeting& meeting, Nanos now) = 0;
  // One of these two follows: the first when the meeting begins, and the second when it ends.
  virtual Nanos predict(Meeting& meeting) = 0;
  virtual void on_simulated(Meeting& meeting, Nanos end) = 0;
  // The receiver of a send is done.
  virtual void on_received(const Meeting& meeting, NodeId receiver) = 0;

 private:
  const Plan& plan_;
};

}  // namespace cnuas::predict
