#include "gpu/driver/api.h"

namespace cnuas::gpu::driver {
namespace {

constexpr std::uintptr_t kFirstHandle = 0xC000'0000;

}  // namespace

CUcontext handle_of(int context) {
  return context == kNoContext ? nullptr : reinterpret_cast<CUcontext>(kFirstHandle + context);
}

int context_of(CUcontext handle) {
  const std::uintptr_t number = reinterpret_cast<std::uintptr_t>(handle) - kFirstHandle;
  if (number >= the_driver().devices().size() &&
      (number > INT32_MAX || !the_driver().is_open(static_cast<int>(number))))
    refuse(cudaErrorDeviceUninitialized, "the context was never created, or has been destroyed");
  return static_cast<int>(number);
}

// Libraries make calls to learn whether CUDA is in use, so this refusal has no words.
void check_started() {
  if (!the_driver().has_started()) refuse(cudaErrorInitializationError);
}

void check_has_context() {
  check_started();
  if (Driver::contexts().top() == kNoContext)
    refuse(cudaErrorDeviceUninitialized, "this thread has no current context; call cuCtxSetCurrent first");
}

}  // namespace cnuas::gpu::driver
