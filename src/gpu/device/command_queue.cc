#include "gpu/device/command_queue.h"

#include <thread>

namespace cnuas::gpu {
namespace {

constexpr std::size_t kMostWaiting = 4096;
constexpr std::chrono::seconds kLinger{1};

thread_local bool is_serving = false;

}  // namespace

CommandQueue::Ticket CommandQueue::submit(std::function<void()> command) {
  std::unique_lock lock(mutex_);
  progress_.wait(lock, [&] { return commands_.size() < kMostWaiting; });
  if (!has_thread_) std::thread([queue = shared_from_this()] { queue->serve(); }).detach();
  has_thread_ = true;
  commands_.push_back(std::move(command));
  const Ticket ticket = ++submitted_;
  lock.unlock();
  work_.notify_one();
  return ticket;
}

CommandQueue::Ticket CommandQueue::last() {
  const std::lock_guard lock(mutex_);
  return submitted_;
}

bool CommandQueue::has_done(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  return done_ >= ticket;
}

void CommandQueue::wait(Ticket ticket) {
  std::unique_lock lock(mutex_);
  while (done_ < ticket) running_ ? progress_.wait(lock) : run_next(lock);
  if (!commands_.empty()) work_.notify_one();
}

void CommandQueue::run_next(std::unique_lock<std::mutex>& lock) {
  std::function<void()> command = std::move(commands_.front());
  commands_.pop_front();
  running_ = true;
  lock.unlock();
  command();
  command = nullptr;
  lock.lock();
  running_ = false;
  ++done_;
  progress_.notify_all();
}

bool CommandQueue::is_on_a_queues_thread() { return is_serving; }

void CommandQueue::serve() {
  is_serving = true;
  std::unique_lock lock(mutex_);
  for (;;) {
    if (work_.wait_for(lock, kLinger, [&] { return !running_ && !commands_.empty(); })) {
      run_next(lock);
    } else if (commands_.empty()) {
      has_thread_ = false;
      return;
    }
  }
}

}  // namespace cnuas::gpu
