#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace cnuas::gpu {

// Runs commands in order, on a thread that exists only while the queue is in use. Whoever waits for a
// command that has not started runs it instead, which saves two thread switches on every short kernel.
class CommandQueue : public std::enable_shared_from_this<CommandQueue> {
 public:
  using Ticket = std::uint64_t;  // how many commands there have been, up to and including one

  // The command must not throw. Like a real queue, this one holds up its caller when it is full.
  Ticket submit(std::function<void()> command);
  Ticket last();
  bool has_done(Ticket ticket);
  void wait(Ticket ticket);

  static bool is_on_a_queues_thread();

 private:
  void run_next(std::unique_lock<std::mutex>& lock);
  void serve();

  std::mutex mutex_;
  std::condition_variable work_, progress_;
  std::deque<std::function<void()>> commands_;
  Ticket submitted_ = 0, done_ = 0;
  bool running_ = false;
  bool has_thread_ = false;
};

}  // namespace cnuas::gpu
