// How a call of the API checks its arguments and ends in an error.
#pragma once

#include <string>

#include "gpu/include/cuda_runtime_api.h"

namespace cnuas::gpu::driver {

// Ends an API call with the error. Words, if there are any, go to standard error.
[[noreturn]] void refuse(cudaError_t error, const std::string& words = "");

template <typename T>
T& out(T* pointer) {
  if (pointer == nullptr) refuse(cudaErrorInvalidValue, "a pointer that it needs is null");
  return *pointer;
}

void check_flags(unsigned flags, unsigned known);
// For an enumeration, whose values are from `least` to `most`.
void check_choice(int value, int least, int most, const char* what);

// For inside a catch block: reports the exception and gives its error.
cudaError_t report_exception(const char* function);

// The C boundary: no exception gets past it. The driver API and the runtime give each error one number.
template <typename Body>
cudaError_t attempt(Body body, const char* function = __builtin_FUNCTION()) noexcept {
  try {
    body();
    return cudaSuccess;
  } catch (...) {
    return report_exception(function);
  }
}

}  // namespace cnuas::gpu::driver
