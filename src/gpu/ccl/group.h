// The calls that a thread has made since ncclGroupStart. A call outside any group is a group of its own.
#pragma once

#include "gpu/ccl/api.h"
#include "gpu/device/host_view.h"

namespace cnuas::gpu::ccl {

// The making, splitting or finalising of a communicator. Each has a thread, as they may wait for one another.
struct Task {
  std::shared_ptr<ncclComm> comm;
  // If the communicator has been made, this is given a turn on it, which it must take.
  std::function<void(Communicator::Turn)> work;
  // For when a blocking group fails, whether or not the work was done.
  std::function<void()> undo = [] {};
  bool blocking = comm->blocking;
};

struct Call {
  Signature signature;
  HostView input, output, factor_on_device;
  std::array<std::uint8_t, 8> factor{};
};

// One communicator's operations of one group. They run together, on the first of their streams.
struct Batch {
  std::shared_ptr<ncclComm> comm;
  std::vector<cudaStream_t> streams;
  std::vector<Call> calls;
  Communicator::Turn turn = 0;
};

// As api(), for a body that adds to the group, all of which fails if it does. Gives ncclInProgress if the
// group ends with this call and is non-blocking.
ncclResult_t grouped(const std::function<void()>& body, const char* function = __builtin_FUNCTION()) noexcept;
bool is_in_group();

void add_to_group(Task task);
void add_to_group(const std::shared_ptr<ncclComm>& comm, cudaStream_t stream, Call call);
// Does it once the group's operations are on their streams.
void after_group(std::function<void()> work);

// In operation_api.cc.
void check_transfers_to_self(const Batch& batch);
void submit(Batch&& batch);

}  // namespace cnuas::gpu::ccl
