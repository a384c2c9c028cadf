#pragma once

#include <map>
#include <set>
#include <stop_token>

#include "gpu/ccl/communicator.h"
#include "gpu/driver/driver.h"
#include "gpu/include/nccl.h"

// What an ncclComm_t points to. A program has it before its ranks have met, so that it can ask how that goes,
// and give up.
struct ncclComm {
 public:
  using Communicator = cnuas::gpu::ccl::Communicator;
  using JobError = cnuas::gpu::ccl::JobError;

  struct ScaledSum {
    ncclDataType_t type;
    const void* on_device;  // null if the factor is here
    std::array<std::uint8_t, 8> factor{};
  };

  // Returns when every rank has joined. Throws JobError, also once `stop` is requested.
  void join(const cnuas::gpu::ccl::JobId& job, int rank, int size, const std::stop_token& stop);
  // Null until then.
  Communicator* communicator() const { return communicator_; }

  // A task makes, splits or finalises the communicator. Its error stays, as does that of fail().
  void begin_task();
  void end_task(const std::optional<JobError>& error);
  void wait_for_tasks();
  bool has_task();
  void fail(const JobError& error);
  std::optional<JobError> error();
  // That, or else the job's failure.
  std::optional<JobError> failure();

  // Makes the tasks and operations that are under way fail at once.
  void interrupt();
  std::stop_token stop_token() const { return stop_.get_token(); }

  // As in NCCL, these are for one thread at a time.
  std::shared_ptr<cnuas::gpu::driver::Session> session;
  bool blocking = true;
  bool finalised = false;
  std::map<int, ScaledSum> operators;
  std::multiset<void*> registered;
  std::set<std::pair<cnuas::gpu::ccl::Kind, int>>
      connected;                          // the peers that it has sent to or received from
  cudaStream_t checked_stream = nullptr;  // the last that was seen to be of its device

 private:
  std::stop_source stop_;
  std::unique_ptr<Communicator> owned_;
  std::atomic<Communicator*> communicator_ = nullptr;
  std::mutex mutex_;  // for all that follows
  std::condition_variable task_ended_;
  int tasks_ = 0;
  std::optional<JobError> error_;
};
