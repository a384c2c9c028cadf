#include "gpu/ccl/handle.h"

#include <unistd.h>

#include "gpu/ccl/api.h"

using namespace cnuas::gpu::ccl;

namespace {

// As NCCL tells devices apart: by their host and their place on its bus. An arena's host is its process.
std::string identity_of(int device) {
  static const std::uint64_t this_process = random_token();
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device));
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  const bool is_arena = std::string_view(properties.name).ends_with("(arena)");
  return std::to_string(properties.pciBusID) + " " +
         (is_arena ? std::to_string(this_process + getpid()) : host.data());
}

}  // namespace

void ncclComm::join(const JobId& job, int rank, int size, const std::stop_token& stop) {
  const std::uint64_t identity = std::hash<std::string>()(identity_of(session->ordinal()));
  owned_ = std::make_unique<Communicator>(job, rank, size, session->device(), identity, stop);
  communicator_ = owned_.get();
}

void ncclComm::begin_task() {
  const std::lock_guard lock(mutex_);
  ++tasks_;
}

void ncclComm::end_task(const std::optional<JobError>& error) {
  const std::lock_guard lock(mutex_);
  if (!error_) error_ = error;
  --tasks_;
  task_ended_.notify_all();
}

void ncclComm::wait_for_tasks() {
  std::unique_lock lock(mutex_);
  task_ended_.wait(lock, [&] { return tasks_ == 0; });
}

bool ncclComm::has_task() {
  const std::lock_guard lock(mutex_);
  return tasks_ != 0;
}

// The outcome of a task that is under way would replace it.
void ncclComm::fail(const JobError& error) {
  const std::lock_guard lock(mutex_);
  if (tasks_ == 0 && !error_) error_ = error;
}

std::optional<JobError> ncclComm::error() {
  const std::lock_guard lock(mutex_);
  return error_;
}

std::optional<JobError> ncclComm::failure() {
  std::optional<JobError> own = error();
  return own || communicator() == nullptr ? own : communicator()->failure();
}

void ncclComm::interrupt() {
  stop_.request_stop();
  if (communicator() != nullptr) communicator()->abort();
}
