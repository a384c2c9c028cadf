// The state behind NCCL's functions.
#pragma once

#include <map>

#include "gpu/ccl/communicator.h"
#include "gpu/include/nccl.h"
#include "gpu/runtime/runtime.h"

// What an ncclComm_t points to.
struct ncclComm {
  struct ScaledSum {
    ncclDataType_t type;
    const void* on_device;  // null if the factor is here
    std::array<std::uint8_t, 8> factor{};
  };

  std::shared_ptr<cnuas::gpu::runtime::Session> session;
  std::optional<cnuas::gpu::ccl::Communicator> communicator;
  std::map<int, ScaledSum> operators;
  int last_operator = ncclNumOps;
};

namespace cnuas::gpu::ccl {

[[noreturn]] void refuse(const std::string& words, JobError::Cause cause = JobError::Cause::kArgument);

template <typename T>
T& out(T* pointer) {
  if (pointer == nullptr) refuse("a pointer that it needs is null");
  return *pointer;
}

// The C boundary: no exception gets past it.
ncclResult_t api(const std::function<void()>& body, const char* function = __builtin_FUNCTION()) noexcept;

// Refuses a handle that was never made, or has been destroyed.
std::shared_ptr<ncclComm> find(ncclComm_t handle);
// Refuses one that has failed too.
std::shared_ptr<ncclComm> find_working(ncclComm_t handle);

// Does it now, or at the end of the thread's group. There each gets a thread, as they may wait for one
// another.
void make_with_group(std::function<void()> make);
void run_side_by_side(const std::vector<std::function<void()>>& tasks);

}  // namespace cnuas::gpu::ccl
