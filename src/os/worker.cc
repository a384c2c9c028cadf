#include "os/worker.h"

#include <sys/eventfd.h>

#include <system_error>

namespace cnuas::os {

Worker::Worker(EventLoop& loop)
    : doorbell_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event descriptor")),
      watch_(loop, doorbell_.get(), EPOLLIN, [this](std::uint32_t) { hand_back(); }) {}

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    waiting_.clear();
  }
  if (thread_.joinable()) thread_.join();
}

void Worker::run(std::function<void()> work, std::function<void()> then) {
  thens_.push_back(std::move(then));
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(work));
    if (std::exchange(is_working_, true)) return;
  }
  // The last thread has nothing left to do but to end, which on a busy machine is not worth waiting for.
  if (thread_.joinable()) thread_.detach();
  try {
    thread_ = std::thread([this] { work_until_idle(); });
  } catch (const std::system_error&) {
    work_until_idle();
  }
}

// Once `is_working_` is false and the lock is let go, it touches nothing of the Worker's.
void Worker::work_until_idle() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    std::function<void()> work = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    work();
    work = nullptr;
    ++finished_;
    eventfd_write(doorbell_.get(), 1);
    lock.lock();
  }
  is_working_ = false;
}

void Worker::hand_back() {
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  for (std::size_t count = finished_.exchange(0); count > 0; --count) {
    const std::function<void()> then = std::move(thens_.front());
    thens_.pop_front();
    then();
  }
}

}  // namespace cnuas::os
