#include "os/event_loop.h"

#include <sys/timerfd.h>

#include <cerrno>

namespace cnuas::os {
namespace {

// Enough for a request and its acknowledgement to cross the fabric without a system call in between.
constexpr std::size_t kTimersPerTurn = 16;

}  // namespace

EventLoop::EventLoop()
    : epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "create an event loop")),
      alarm_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "create a timer")) {
  // Edge-triggered, so it never needs reading; having no watch, it only ends the wait.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
  checked(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, alarm_.get(), &event), "watch a timer");
  scheduler_.run(std::chrono::steady_clock::now(), 0);
}

void EventLoop::run() {
  while (!stopping_) turn();
  stopping_ = false;
}

void EventLoop::turn() {
  const Instant deadline = scheduler_.next_deadline();
  const bool busy = deadline <= scheduler_.now();
  if (!busy) set_alarm(deadline);
  const int count = epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()), busy ? 0 : -1);
  if (count < 0 && errno != EINTR) throw_errno("wait for events");

  const Instant now = std::chrono::steady_clock::now();
  scheduler_.run(now, 0);
  for (int i = 0; i < count; ++i) {
    if (const auto* watch = static_cast<const Watch*>(ready_[i].data.ptr)) {
      // A copy, because the handler may destroy its watch.
      const std::function<void(std::uint32_t)> handler = watch->handler_;
      handler(ready_[i].events);
    }
  }
  scheduler_.run(now, kTimersPerTurn);
}

// An alarm that is too early costs one idle turn, so it is left alone rather than moved at every wait.
void EventLoop::set_alarm(Instant deadline) {
  if (alarm_deadline_ <= scheduler_.now()) alarm_deadline_ = kNever;
  if (deadline >= alarm_deadline_) return;
  alarm_deadline_ = deadline;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline);
  const itimerspec when{.it_value = {seconds.time_since_epoch().count(), (deadline - seconds).count()}};
  checked(timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &when, nullptr), "set a timer");
}

Watch::Watch(EventLoop& loop, int fd, std::uint32_t events, std::function<void(std::uint32_t)> handler)
    : loop_(loop), fd_(fd), events_(events), handler_(std::move(handler)) {
  epoll_event event{.events = events, .data = {.ptr = this}};
  checked(epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_ADD, fd, &event), "watch a descriptor");
}

Watch::~Watch() {
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
  for (epoll_event& event : loop_.ready_) {
    if (event.data.ptr == this) event.data.ptr = nullptr;
  }
}

void Watch::set_events(std::uint32_t events) {
  if (std::exchange(events_, events) == events) return;
  epoll_event event{.events = events, .data = {.ptr = this}};
  checked(epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_MOD, fd_, &event), "watch a descriptor");
}

}  // namespace cnuas::os
