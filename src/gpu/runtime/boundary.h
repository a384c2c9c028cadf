// The runtime is a client of the driver, which has all the state but for each thread's last error.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::runtime {

using namespace driver;

inline cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

// cuBLAS and cuRAND use attempt(), and leave the last error alone.
template <typename Body>
cudaError_t api(Body body, const char* function = __builtin_FUNCTION()) noexcept {
  Driver::has_runtime().store(true, std::memory_order_relaxed);
  const cudaError_t error = attempt(body, function);
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error() = error;
  return error;
}

// For a function that cuda_runtime_api.h calls by another name, so that dlsym finds it by its own too.
#define CNUAS_OWN_NAME(name) __asm__(".globl " #name "\n.set " #name ", __cnuas_" #name);

}  // namespace cnuas::gpu::runtime
