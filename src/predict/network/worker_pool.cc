#include "predict/network/worker_pool.h"

#include <chrono>
#include <utility>

namespace cnuas::predict {
namespace {

// Waking a sleeping thread takes about as long as a share does, so a thread first waits a little awake.
void wait_for_change(const std::atomic<unsigned>& value, unsigned from) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  while (value == from && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
  value.wait(from);
}

}  // namespace

WorkerPool::WorkerPool(unsigned workers) {
  failures_.resize(workers);
  for (unsigned worker = 1; worker < workers; ++worker)
    threads_.emplace_back([this, worker] { work(worker); });
}

WorkerPool::~WorkerPool() {
  job_ = nullptr;
  ++jobs_started_;
  jobs_started_.notify_all();
}

void WorkerPool::run(const Job& job) {
  job_ = &job;
  shares_left_ = size() - 1;
  ++jobs_started_;
  jobs_started_.notify_all();
  run_share(0);
  for (unsigned left = shares_left_; left != 0; left = shares_left_) wait_for_change(shares_left_, left);
  for (std::exception_ptr& failure : failures_) {
    if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
  }
}

void WorkerPool::work(unsigned worker) {
  for (unsigned jobs_seen = 0;; ++jobs_seen) {
    wait_for_change(jobs_started_, jobs_seen);
    if (job_ == nullptr) return;
    run_share(worker);
    --shares_left_;
    shares_left_.notify_one();
  }
}

void WorkerPool::run_share(unsigned worker) {
  try {
    (*job_)(worker);
  } catch (...) {
    failures_[worker] = std::current_exception();
  }
}

}  // namespace cnuas::predict
