// This process as a processing element. Its threads send, and a thread of its own receives, so that it serves
// the others while it computes. Its own processor does every atomic on its memory, whatever path that came
// by.
#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "base/error.h"
#include "gpu/ccl/mesh.h"
#include "gpu/link/endpoint.h"
#include "gpu/shmem/symmetric_memory.h"

namespace cnuas::gpu::shmem {

// Safe to use from any thread. OpenSHMEM has no way to report an error, so whatever is thrown ends the job.
class Element {
 public:
  enum class Completion { kOnReturn, kByQuiet };

  // Returns when every PE has joined.
  Element(const ccl::JobId& job, int number, int count, Device* device);

  int number() const { return mesh_.rank(); }
  int count() const { return mesh_.size(); }
  SymmetricMemory& memory() { return memory_; }

  void put(void* to, const void* from, std::size_t bytes, int pe, Completion completion);
  void get(void* to, const void* from, std::size_t bytes, int pe, Completion completion);
  // `previous` may be null.
  void apply(void* to, const link::Atomic& atomic, void* previous, int pe);
  void quiet();

  void ring(int pe, std::uint64_t bell, std::uint64_t value = 0);
  std::uint64_t await_ring(int pe, std::uint64_t bell);
  // It goes up whenever this PE's memory may have been changed from outside.
  std::uint64_t epoch() const;
  // It may return sooner, since nothing announces a plain store by one of the program's threads.
  void await_change(std::uint64_t since);

  void leave();
  // Ends every PE with the status.
  [[noreturn]] void exit_all(int status);
  [[noreturn]] void fail(const std::exception& error);

 private:
  using Lock = std::unique_lock<std::mutex>;

  std::uint64_t address_on(int pe, const void* pointer, std::size_t bytes, bool to_write) const;
  Failure out_of_patience(const char* what) const;
  void note_change();
  void push();
  void await(Lock& lock, const char* what, const std::function<bool()>& is_over);
  void serve();

  SymmetricMemory memory_;
  Duration patience_;
  os::Fd kick_;  // an eventfd, which wakes the thread
  std::atomic<std::uint64_t> epoch_ = 0;

  std::mutex mutex_;  // for all that follows
  std::condition_variable changed_;
  ccl::Mesh mesh_;
  link::Endpoint endpoint_;
  std::set<link::GpuId> written_to_;  // since the last quiet
  std::size_t unfinished_by_quiet_ = 0;
  bool leaving_ = false;
  std::thread server_;
};

}  // namespace cnuas::gpu::shmem
