// The runtime API, with the spoiled twin of each success.
#include <cublas_v2.h>

#include <vector>

#include "expect.h"

__device__ int counter = 40;

__global__ void add(int* values, int amount) { values[threadIdx.x] += amount; }
__global__ void count() { ++counter; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void wait_for(volatile int* flag) {
  while (*flag == 0) continue;
}

void expect_refusal(cudaError_t got, cudaError_t wanted, int line = __builtin_LINE()) {
  expect(got == wanted && cudaGetLastError() == wanted && cudaGetLastError() == cudaSuccess, cudaGetErrorName(got), line);
}

void test_memory() {
  size_t before = 0, after = 0, total = 0, pitch = 0;
  char *bytes = nullptr, *rows = nullptr, text[8] = "";
  OK(cudaMemGetInfo(&before, &total));
  expect_refusal(cudaMalloc(&bytes, total + 1), cudaErrorMemoryAllocation);
  expect_refusal(cudaMalloc(&bytes, ~size_t{0}), cudaErrorMemoryAllocation);
  OK(cudaMalloc(&bytes, 1 << 20));
  OK(cudaMemGetInfo(&after, &total));
  EXPECT(before - after == 1 << 20 && reinterpret_cast<size_t>(bytes) % 256 == 0);
  OK(cudaMemset(bytes, 'x', 1 << 20));
  OK(cudaMallocPitch(&rows, &pitch, 3, 2));
  OK(cudaMemcpy2D(rows, pitch, "abcdef", 3, 3, 2, cudaMemcpyHostToDevice));
  OK(cudaMemcpy(bytes + 1, rows + pitch, 3, cudaMemcpyDeviceToDevice));
  OK(cudaMemcpy(text, bytes, 5, cudaMemcpyDefault));
  EXPECT(strcmp(text, "xdefx") == 0);
  expect_refusal(cudaMemcpy(bytes + (1 << 20) - 4, text, 5, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  expect_refusal(cudaMemcpy(text, bytes, 5, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  expect_refusal(cudaFree(bytes + 1), cudaErrorInvalidValue);
  expect_refusal(cudaFreeHost(bytes), cudaErrorInvalidValue);
  OK(cudaFree(bytes));
  OK(cudaFree(rows));
  expect_refusal(cudaFree(bytes), cudaErrorInvalidValue);
  expect_refusal(cudaMemset(bytes, 0, 1), cudaErrorInvalidValue);
  OK(cudaMemGetInfo(&after, &total));
  EXPECT(after == before);

  std::vector<int> own(3000, 1);
  OK(cudaHostRegister(&own[1], 2999 * sizeof(int), cudaHostRegisterMapped));
  add<<<1, 1024>>>(&own[1500], 2);
  OK(cudaHostUnregister(&own[1]));
  EXPECT(own[1499] == 1 && own[1500] == 3 && own[2523] == 3 && own[2524] == 1);
}

void test_symbols_and_launches() {
  int value = 0;
  count<<<1, 1>>>();
  OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  EXPECT(value == 41);
  expect_refusal(cudaMemcpyToSymbol(counter, &value, sizeof value, 1), cudaErrorInvalidValue);
  expect_refusal(cudaMemcpyToSymbol(value, &value, sizeof value), cudaErrorInvalidSymbol);
  expect_refusal(cudaLaunchKernel(count, 1, 1025, nullptr), cudaErrorInvalidConfiguration);
  expect_refusal(cudaLaunchKernel(count, 0, 1, nullptr), cudaErrorInvalidConfiguration);
  expect_refusal(cudaLaunchKernel(count, 1, 1, nullptr, 1 << 20), cudaErrorInvalidValue);
  expect_refusal(cudaLaunchKernel(bounded, 1, 65, nullptr), cudaErrorLaunchOutOfResources);
  expect_refusal(cudaSetDevice(99), cudaErrorInvalidDevice);
}

void test_streams() {
  int* shared = nullptr;
  cudaStream_t held, follower, apart;
  cudaEvent_t start, released;
  float milliseconds = -1;
  OK(cudaMallocHost(&shared, 3 * sizeof(int)));
  shared[0] = shared[1] = shared[2] = 0;
  OK(cudaStreamCreate(&held));
  OK(cudaStreamCreateWithFlags(&follower, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking));
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&released));

  OK(cudaEventRecord(start, held));
  wait_for<<<1, 1, 0, held>>>(shared);
  OK(cudaEventRecord(released, held));
  OK(cudaStreamWaitEvent(follower, released));
  OK(cudaLaunchHostFunc(follower, [](void* slot) { *static_cast<int*>(slot) += 10; }, &shared[1]));
  add<<<1, 1>>>(&shared[2], 5);
  EXPECT(cudaStreamQuery(held) == cudaErrorNotReady && cudaEventQuery(released) == cudaErrorNotReady);
  EXPECT(cudaEventElapsedTime(&milliseconds, start, released) == cudaErrorNotReady && shared[1] == 0 && shared[2] == 0);
  add<<<1, 1, 0, apart>>>(shared, 1);
  OK(cudaDeviceSynchronize());
  OK(cudaEventElapsedTime(&milliseconds, start, released));
  EXPECT(shared[1] == 10 && shared[2] == 5 && milliseconds > 0);
  OK(cudaStreamDestroy(held));
  expect_refusal(cudaStreamSynchronize(held), cudaErrorInvalidResourceHandle);
  OK(cudaFreeHost(shared));
}

void test_matrix_unit() {
  float* m = nullptr;
  cublasHandle_t blas;
  const float two = 2, one = 1, start[] = {1, 2, 3, 4, 5, 6, 1, 0, 1, 10, 20};
  OK(cudaMallocManaged(&m, sizeof start));
  memcpy(m, start, sizeof start);
  EXPECT(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS);
  EXPECT(cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 1, 3, &two, m, 2, m + 6, 3, &one, m + 9, 2) == CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 1, 3, &two, m, 3, m + 6, 3, &one, m + 9, 2) == CUBLAS_STATUS_SUCCESS);
  OK(cudaDeviceSynchronize());
  EXPECT(m[9] == 18 && m[10] == 40);
}

void test_every_device() {
  int devices = 0, value = 7, *last = nullptr;
  OK(cudaGetDeviceCount(&devices));
  for (int device = devices - 1; device >= 0; --device) {
    int* own = nullptr;
    OK(cudaSetDevice(device));
    OK(cudaMalloc(&own, sizeof(int)));
    OK(cudaMemcpy(own, last != nullptr ? last : &value, sizeof(int), cudaMemcpyDefault));
    add<<<1, 1>>>(last = own, 1);
    OK(cudaDeviceSynchronize());
  }
  OK(cudaMemcpy(&value, last, sizeof value, cudaMemcpyDeviceToHost));
  EXPECT(value == 7 + devices);
}

int main() {
  test_memory();
  test_symbols_and_launches();
  test_streams();
  test_matrix_unit();
  test_every_device();
  return verdict();
}
