#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "gpu/driver/boundary.h"

namespace cnuas::gpu::driver {

// The objects of one kind that a program holds. A handle is a number that is never used again, so a stale
// one is refused. Safe to use from any thread.
template <typename Handle, typename Object>
class Handles {
 public:
  explicit Handles(const char* kind) : kind_(kind) {}

  Handle add(Object object) {
    const std::lock_guard lock(mutex_);
    return objects_.emplace(reinterpret_cast<Handle>(++last_), std::move(object)).first->first;
  }
  Object get(Handle handle) {
    const std::lock_guard lock(mutex_);
    return find(handle)->second;
  }
  template <typename Change>
  void change(Handle handle, Change change) {
    const std::lock_guard lock(mutex_);
    change(find(handle)->second);
  }
  void remove(Handle handle) {
    // The object ends after the lock, since that may run a program's own code.
    std::unique_lock lock(mutex_);
    const auto removed = objects_.extract(find(handle));
    lock.unlock();
  }
  template <typename Test>
  void remove_if(Test test) {
    const std::lock_guard lock(mutex_);
    std::erase_if(objects_, [&](const auto& entry) { return test(entry.second); });
  }

 private:
  auto find(Handle handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end())
      refuse(cudaErrorInvalidResourceHandle, "the " + kind_ + " was never created, or has been destroyed");
    return found;
  }

  std::string kind_;
  std::mutex mutex_;
  std::map<Handle, Object> objects_;
  std::uintptr_t last_ = 0x1000;
};

}  // namespace cnuas::gpu::driver
