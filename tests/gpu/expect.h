// Checks for the test programs, on the host and on the device. A program passes if it prints only "passed".
#pragma once

#include <cstdio>

// A real GPU runs these programs too, and skips what only Cnuas promises.
#if defined(__CNUAS__)
constexpr bool kIsCnuas = true;
#else
constexpr bool kIsCnuas = false;
#endif

static int failures = 0;
__device__ int device_failures;

__host__ __device__ inline void expect(bool holds, const char* claim, int line) {
  if (holds) return;
#if defined(__CUDA_ARCH__)
  if (atomicAdd(&device_failures, 1) < 20) printf("line %d, thread %d: %s\n", line, threadIdx.x, claim);
#else
  ++failures;
  printf("line %d: %s\n", line, claim);
#endif
}

#define EXPECT(...) expect((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(...) EXPECT((__VA_ARGS__) == cudaSuccess)

inline void expect_refusal(cudaError_t got, cudaError_t wanted, int line = __builtin_LINE()) {
  expect(got == wanted && cudaGetLastError() == wanted && cudaGetLastError() == cudaSuccess,
         cudaGetErrorName(got), line);
}

inline int verdict() {
  int on_device = 0;
  OK(cudaGetLastError());
  OK(cudaMemcpyFromSymbol(&on_device, device_failures, sizeof on_device));
  if (failures + on_device == 0) puts("passed");
  return failures + on_device != 0;
}
