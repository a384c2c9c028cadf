// The models' only notion of time. The daemon advances it by the real clock, and tests by hand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <utility>

#include "base/clock.h"

namespace cnuas {

class Timer;

class Scheduler {
 public:
  Instant now() const { return now_; }

  // kAtOnce if work is waiting, kNever if no timer is armed.
  Instant next_deadline() const;

  // Moves the clock to `now` and fires what is due, oldest first. It fires at most `max_fired` timers, so
  // that models which keep one another busy cannot starve the caller.
  void run(Instant now, std::size_t max_fired);

  // Virtual time: jumps from deadline to deadline until `done` holds (true) or `limit` has passed (false).
  bool run_until(const std::function<bool()>& done, Duration limit);
  void run_for(Duration span);

 private:
  friend class Timer;
  using Slot = std::pair<Instant, std::uint64_t>;  // the count breaks ties in order of arming

  Instant now_{};
  std::uint64_t armings_ = 0;
  std::map<Slot, Timer*> later_;
  std::deque<Timer*> due_;
};

// Calls its action once per arming, from Scheduler::run. The action may re-arm or destroy the timer.
class Timer {
 public:
  Timer(Scheduler& scheduler, std::function<void()> action)
      : scheduler_(scheduler), action_(std::move(action)) {}
  ~Timer() { cancel(); }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // These replace an earlier arming, except that a timer already due keeps its place in the queue.
  void arm_at(Instant deadline);
  void arm_after(Duration delay) { arm_at(scheduler_.now() + delay); }
  void arm_at_once() {
    if (state_ != State::kDue) arm_at(kAtOnce);
  }

  void cancel();
  bool armed() const { return state_ != State::kIdle; }

 private:
  friend class Scheduler;
  enum class State { kIdle, kLater, kDue };

  Scheduler& scheduler_;
  std::function<void()> action_;
  State state_ = State::kIdle;
  Scheduler::Slot slot_;
};

}  // namespace cnuas
