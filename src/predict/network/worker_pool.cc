#include "predict/network/worker_pool.h"

#include <chrono>
#include <utility>

namespace cnuas::predict {
namespace {

// Waking a sleeping thread takes about as long as a share does, so a thread first waits a little awake.
// It does not yield: on a busy machine that would give away a whole time slice.
void wait_for_change(const std::atomic<unsigned>& value, unsigned from) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (value == from) {
    if (std::chrono::steady_clock::now() > give_up) value.wait(from);
  }
}

}  // namespace

WorkerPool::WorkerPool(unsigned workers) {
  failures_.resize(workers);
  for (unsigned worker = 1; worker < workers; ++worker) threads_.emplace_back([this] { work(); });
}

WorkerPool::~WorkerPool() {
  ending_ = true;
  ++jobs_started_;
  jobs_started_.notify_all();
}

void WorkerPool::run(const Job& job) {
  job_ = &job;
  unfinished_ = size() - 1;
  unclaimed_ = size() - 1;
  ++jobs_started_;
  jobs_started_.notify_all();
  run_share(0);
  run_unclaimed_shares();
  for (unsigned left = unfinished_; left != 0; left = unfinished_) wait_for_change(unfinished_, left);
  for (std::exception_ptr& failure : failures_) {
    if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
  }
}

void WorkerPool::work() {
  for (unsigned seen = jobs_started_; !ending_; seen = jobs_started_) {
    run_unclaimed_shares();
    wait_for_change(jobs_started_, seen);
  }
}

void WorkerPool::run_unclaimed_shares() {
  for (unsigned share = unclaimed_; share != 0; share = unclaimed_) {
    if (!unclaimed_.compare_exchange_strong(share, share - 1)) continue;
    run_share(share);
    --unfinished_;
    unfinished_.notify_one();
  }
}

void WorkerPool::run_share(unsigned share) {
  try {
    (*job_)(share);
  } catch (...) {
    failures_[share] = std::current_exception();
  }
}

}  // namespace cnuas::predict
