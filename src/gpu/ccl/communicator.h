// One rank of a communicator. It runs batches of operations in the order in which they were asked for.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "gpu/ccl/executor.h"
#include "gpu/ccl/mesh.h"

namespace cnuas::gpu::ccl {

// Safe to use from any thread. After a failure it does nothing more, and the other ranks have been told.
class Communicator {
 public:
  using Turn = std::uint64_t;

  // Returns when every rank has joined. Throws JobError, also if two give the same identity.
  Communicator(const JobId& job, int rank, int size, Device& device, std::uint64_t device_identity,
               const std::stop_token& stop);

  int rank() const { return rank_; }
  int size() const { return size_; }
  std::optional<JobError> failure();

  // Each turn that is booked must be taken.
  Turn book() { return booked_++; }
  // Waits for the turn and does the work, which calls run(). False if that, or anything before it, has
  // failed.
  bool take(Turn turn, const std::function<void()>& work);
  // The collectives go first, in order; then all the sends and receives at once. Each send to this rank has a
  // receive of its size.
  void run(const std::vector<Operation>& batch);
  // One of our own, which is not recorded.
  void run_collective(Operation operation);

  // Hears of other ranks' failures, unless work is under way, which does that anyway.
  void listen();
  // Makes the work that is under way or booked fail at once.
  void abort() { aborted_ = true; }
  bool was_aborted() const { return aborted_; }
  void wait_for_work();
  // Says goodbye, unless work is under way.
  void leave();

 private:
  void run_transfers(const std::vector<Operation>& batch);
  void drive(const Signature& awaited);
  void attempt(const std::function<void()>& work);

  int rank_, size_;
  Duration patience_;
  std::atomic<bool> aborted_ = false;
  std::atomic<Turn> booked_ = 0;
  std::mutex failure_mutex_;
  std::optional<JobError> failure_;

  std::mutex mutex_;  // for all that follows
  std::condition_variable turn_ended_;
  Turn next_turn_ = 0;
  Mesh mesh_;
  bool is_open_ = true;
  Planner planner_;
  Executor executor_;
  std::vector<std::uint8_t> scaled_input_;
};

}  // namespace cnuas::gpu::ccl
