#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace cnuas::predict {

// Threads that each run one share of a job and meet again, thousands of times a second.
class WorkerPool {
 public:
  using Job = std::function<void(unsigned share)>;

  explicit WorkerPool(unsigned workers);
  ~WorkerPool();

  unsigned size() const { return static_cast<unsigned>(failures_.size()); }
  // Calls `job` once for each share, and returns when all are done. The caller takes share 0, and then any
  // that no thread has begun, so that a thread which is waiting for a core holds nothing up.
  void run(const Job& job);

 private:
  void work();
  void run_unclaimed_shares();
  void run_share(unsigned share);

  const Job* job_ = nullptr;
  std::atomic<bool> ending_ = false;
  std::atomic<unsigned> jobs_started_ = 0;
  std::atomic<unsigned> unclaimed_ = 0;
  std::atomic<unsigned> unfinished_ = 0;
  std::vector<std::exception_ptr> failures_;
  std::vector<std::jthread> threads_;
};

}  // namespace cnuas::predict
