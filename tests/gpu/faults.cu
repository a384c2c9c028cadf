// Commits the fault that its argument names, prints the error, and checks that it sticks, even past a reset.
// The tests find each fault's line by the comment on it.
#include <cublas_v2.h>
#include <unistd.h>

#include <cassert>
#include <string>

__global__ void write_at(int* values, int index) {
  if (blockIdx.x == 2 && threadIdx.x == 5) values[index] = 1;  // write
}
__global__ void copy_all(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }  // read
__global__ void add_at(int* value) { atomicAdd(value, 1); }                                  // atomic
__global__ void read_wide(float4* values) {
  values[1].x = values->x + values->y + values->z + values->w;  // vector
}
__global__ void overrun_shared(int* out) {
  __shared__ int tile[32], next[32];
  tile[threadIdx.x] = next[threadIdx.x % 32] = 1;  // shared
  __syncthreads();
  *out = tile[*out] + next[*out];
}
__global__ void overrun_local(int* out, int index) {
  volatile int own[4] = {};
  *out = own[index];  // local
}
__device__ __noinline__ void work(int* out) { *out = 1; }
__global__ void split_barrier(int* out) {
  if (threadIdx.x < 40) {
    __syncthreads();
    work(out);
  } else {
    work(out + 1);
    __syncthreads();  // barrier
  }
}
__global__ void short_warp(int* out) {
  if (threadIdx.x < 16) *out = __shfl_sync(0xFFFFFFFF, *out, 0);  // warp
  __syncthreads();
}
__global__ void assertion() { assert(threadIdx.x != 3); }  // assert
__device__ __noinline__ int descend(volatile int* out) {
  return *out < 0 ? 1 : descend(out) / *out;  // stack
}
__global__ void recurse(int* out) { *out = descend(out); }
__global__ void call(void (*function)()) { function(); }  // call
__global__ void spin(volatile int* flag) {
  while (*flag == 0) continue;  // endless
}
__global__ void print(int lines) {
  for (int line = 0; line < lines; ++line)
    printf("%d|%5.2f|%-4s|%c|%#llx|%*d|%n|100%%\n", -7, 2.5F, "ab", 'z', 1ULL << 40, 3, line);
}

int main(int, char** arguments) {
  const std::string fault = arguments[1];
  int *values = nullptr, *freed = nullptr, on_host[64];
  cudaMalloc(&values, 400);
  cudaMemset(values, 0, 400);
  cudaMalloc(&freed, 400);
  cudaFree(freed);
  if (fault == "past") write_at<<<4, 32>>>(values, 100);
  if (fault == "before") write_at<<<4, 32>>>(values, -1);
  if (fault == "null") write_at<<<4, 32>>>(nullptr, 0);
  if (fault == "host") write_at<<<4, 32>>>(on_host, 0);
  if (fault == "freed") write_at<<<4, 32>>>(freed, 2);
  if (fault == "misaligned")
    write_at<<<4, 32>>>(reinterpret_cast<int*>(reinterpret_cast<char*>(values) + 2), 0);
  if (fault == "read") copy_all<<<1, 96>>>(values + 30, values);
  if (fault == "atomic") add_at<<<1, 1>>>(values + 100);
  if (fault == "vector") read_wide<<<1, 1>>>(reinterpret_cast<float4*>(values + 1));
  if (fault == "shared") overrun_shared<<<1, 33>>>(values);
  if (fault == "local") overrun_local<<<1, 1>>>(values, 1000);
  if (fault == "barrier") split_barrier<<<1, 64>>>(values);
  if (fault == "warp") short_warp<<<1, 32>>>(values);
  if (fault == "assert") assertion<<<1, 8>>>();
  if (fault == "stack") recurse<<<1, 1>>>(values);
  if (fault == "call") call<<<1, 1>>>(reinterpret_cast<void (*)()>(&getpid));
  if (fault == "endless" || fault == "exit") spin<<<4, 64>>>(values);
  if (fault == "exit") return 0;
  if (fault == "print") print<<<1, 1>>>(10'000);
  if (fault == "dereference") return *values;
  if (fault == "matrix") {
    cublasHandle_t blas;
    const float one = 1, *matrix = reinterpret_cast<float*>(values);
    cublasCreate(&blas);
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 11, 10, 1, &one, matrix, 11, matrix, 1, &one,
                const_cast<float*>(matrix), 11);
  }
  const cudaError_t error = cudaDeviceSynchronize();
  puts(cudaGetErrorName(error));
  const bool sticks = cudaGetLastError() == error && cudaMalloc(&values, 4) == error &&
                      cudaDeviceReset() == cudaSuccess &&
                      cudaMalloc(&values, 4) == cudaErrorDevicesUnavailable;
  return error == cudaSuccess || sticks ? 0 : 1;
}
