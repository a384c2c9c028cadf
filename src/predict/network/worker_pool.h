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
  using Job = std::function<void(unsigned worker)>;

  explicit WorkerPool(unsigned workers);
  ~WorkerPool();

  unsigned size() const { return static_cast<unsigned>(failures_.size()); }
  // Calls `job` once for each worker, and returns when all have. The caller is worker 0.
  void run(const Job& job);

 private:
  void work(unsigned worker);
  void run_share(unsigned worker);

  const Job* job_ = nullptr;  // null tells the threads to end
  std::atomic<unsigned> jobs_started_ = 0;
  std::atomic<unsigned> shares_left_ = 0;
  std::vector<std::exception_ptr> failures_;
  std::vector<std::jthread> threads_;
};

}  // namespace cnuas::predict
