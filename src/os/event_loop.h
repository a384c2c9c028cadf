// Joins descriptors and the real clock to the models' scheduler, on one thread that sleeps when idle.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <functional>

#include "base/scheduler.h"
#include "os/fd.h"

namespace cnuas::os {

class EventLoop {
 public:
  EventLoop();

  Scheduler& scheduler() { return scheduler_; }

  // Returns after stop().
  void run();
  void stop() { stopping_ = true; }

 private:
  friend class Watch;

  void turn();
  void set_alarm(Instant deadline);

  Scheduler scheduler_;
  Fd epoll_;
  Fd alarm_;
  Instant alarm_deadline_ = kNever;
  std::array<epoll_event, 64> ready_{};
  bool stopping_ = false;
};

// Calls `handler` with the EPOLL* bits while the descriptor is ready. It must be destroyed before the
// descriptor is closed. The handler may destroy this watch or any other.
class Watch {
 public:
  Watch(EventLoop& loop, int fd, std::uint32_t events, std::function<void(std::uint32_t)> handler);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  void set_events(std::uint32_t events);

 private:
  friend class EventLoop;

  EventLoop& loop_;
  int fd_;
  std::uint32_t events_;
  std::function<void(std::uint32_t)> handler_;
};

}  // namespace cnuas::os
