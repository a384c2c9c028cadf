// Does slow work away from an event loop's thread, one job at a time.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "os/event_loop.h"

namespace cnuas::os {

// Its thread lasts only while there is work. While a process has two threads, Linux makes every call on a
// descriptor dearer, and stalls it for milliseconds whenever the table of descriptors grows.
class Worker {
 public:
  explicit Worker(EventLoop& loop);
  // Waits for the job in hand, and drops the rest.
  ~Worker();

  // Calls `work`, which must not throw, on the other thread, and then `then` on the loop's. `work` is also
  // destroyed on the other thread. If the system has no thread to give, the work is done in this call.
  void run(std::function<void()> work, std::function<void()> then);

 private:
  void work_until_idle();
  void hand_back();

  std::deque<std::function<void()>> thens_;  // of all unfinished jobs, oldest first
  std::atomic<std::size_t> finished_ = 0;
  std::mutex mutex_;  // for the next two
  std::deque<std::function<void()>> waiting_;
  bool is_working_ = false;
  std::thread thread_;
  Fd doorbell_;
  Watch watch_;
};

}  // namespace cnuas::os
