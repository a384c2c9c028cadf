// What NCCL's functions share.
#pragma once

#include "gpu/ccl/handle.h"

namespace cnuas::gpu::ccl {

[[noreturn]] void refuse(const std::string& words, JobError::Cause cause = JobError::Cause::kArgument);
void check(cudaError_t error);

template <typename T>
T& out(T* pointer) {
  if (pointer == nullptr) refuse("a pointer that it needs is null");
  return *pointer;
}

// The C boundary: no exception gets past it.
ncclResult_t api(const std::function<void()>& body, const char* function = __builtin_FUNCTION()) noexcept;

// Refuses a handle that was never made, or has been destroyed.
std::shared_ptr<ncclComm> find(ncclComm_t handle);
// Refuses one whose last non-blocking call has not ended, or has failed.
std::shared_ptr<ncclComm> find_ready(ncclComm_t handle);
// Refuses one whose job has failed too.
std::shared_ptr<ncclComm> find_working(ncclComm_t handle);

}  // namespace cnuas::gpu::ccl
