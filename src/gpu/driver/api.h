// The C boundary of the driver API. Its functions differ in how much must have happened before them.
#pragma once

#include "gpu/driver/driver.h"
#include "gpu/include/cuda.h"

namespace cnuas::gpu::driver {

CUcontext handle_of(int context);
// Refuses one that was never made, or has been destroyed.
int context_of(CUcontext handle);

void check_started();
void check_has_context();

template <typename Body>
CUresult call(Body body, const char* function = __builtin_FUNCTION()) noexcept {
  return static_cast<CUresult>(attempt(body, function));
}

template <typename Body>
CUresult once_started(Body body, const char* function = __builtin_FUNCTION()) noexcept {
  return call([&] { check_started(), body(); }, function);
}

template <typename Body>
CUresult in_context(Body body, const char* function = __builtin_FUNCTION()) noexcept {
  return call([&] { check_has_context(), body(); }, function);
}

// Only a default stream needs a current context, to say whose it is.
template <typename Body>
CUresult in_stream(CUstream stream, Body body, const char* function = __builtin_FUNCTION()) noexcept {
  const bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  return is_default ? in_context(body, function) : once_started(body, function);
}

}  // namespace cnuas::gpu::driver
