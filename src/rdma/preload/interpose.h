// What every interposed function needs. Any of them can be called before constructors have run, from any
// thread, or in a child of vfork(), so the shim's globals are all initialised at compile time.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>

#define CNUAS_INTERPOSE extern "C" __attribute__((visibility("default")))

// The function of this name that the program would have called without us: libc's, or another preload's.
#define CNUAS_NEXT(name) (::cnuas::rdma::preload::next_function<decltype(&::name), &::name>(#name))

namespace cnuas::rdma::preload {

// For work of our own that the program must not notice.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// A cancelled thread runs none of our destructors, so it must not be cancelled while it holds anything.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_); }
  NoCancellation(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(saved_, nullptr); }

 private:
  int saved_ = 0;
};

template <typename Function, Function Ours>
__attribute__((visibility("hidden"))) Function next_function(const char* name) {
  static constinit std::atomic<void*> cached = nullptr;
  void* found = cached.load(std::memory_order_relaxed);
  if (found == nullptr) [[unlikely]] {
    const KeepErrno keep;
    found = dlsym(RTLD_NEXT, name);
    cached.store(found, std::memory_order_relaxed);
  }
  return reinterpret_cast<Function>(found);
}

// Inside the shim a failure is minus an errno, as in the kernel. This gives it libc's form.
template <typename Result>
Result to_libc(Result result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace cnuas::rdma::preload
