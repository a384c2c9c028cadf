#include "base/scheduler.h"

#include <algorithm>

namespace cnuas {

Instant Scheduler::next_deadline() const {
  if (!due_.empty()) return kAtOnce;
  return later_.empty() ? kNever : later_.begin()->first.first;
}

void Scheduler::run(Instant now, std::size_t max_fired) {
  now_ = std::max(now_, now);
  while (!later_.empty() && later_.begin()->first.first <= now_) {
    Timer* timer = later_.extract(later_.begin()).mapped();
    timer->state_ = Timer::State::kDue;
    due_.push_back(timer);
  }
  for (std::size_t fired = 0; fired < max_fired && !due_.empty(); ++fired) {
    Timer* timer = due_.front();
    due_.pop_front();
    timer->state_ = Timer::State::kIdle;
    // A copy, because the action may destroy its timer.
    const std::function<void()> action = timer->action_;
    action();
  }
}

bool Scheduler::run_until(const std::function<bool()>& done, Duration limit) {
  const Instant end = now_ + limit;
  while (!done()) {
    if (next_deadline() > end) {
      now_ = end;
      return false;
    }
    run(next_deadline(), 1);
  }
  return true;
}

void Scheduler::run_for(Duration span) {
  run_until([] { return false; }, span);
}

void Timer::arm_at(Instant deadline) {
  const bool due = deadline <= scheduler_.now_;
  if (due && state_ == State::kDue) return;
  cancel();
  if (due) {
    state_ = State::kDue;
    scheduler_.due_.push_back(this);
  } else if (deadline != kNever) {
    state_ = State::kLater;
    slot_ = {deadline, scheduler_.armings_++};
    scheduler_.later_.emplace(slot_, this);
  }
}

void Timer::cancel() {
  if (state_ == State::kLater) scheduler_.later_.erase(slot_);
  if (state_ == State::kDue) std::erase(scheduler_.due_, this);
  state_ = State::kIdle;
}

}  // namespace cnuas
