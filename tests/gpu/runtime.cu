// The runtime API, with the spoiled twin of each success.
#include <cublas_v2.h>

#include <cstring>
#include <vector>

#include "expect.h"

__device__ int counter = 40;
__managed__ float weights[3] = {1.5, 2.5};
static __device__ __managed__ int hosts_alone = 9;

__global__ void add(int* values, int amount) { values[threadIdx.x] += amount; }
__global__ void count() { ++counter; }
__global__ void weigh() { weights[2] += weights[0] + weights[1]; }
__global__ void wait_for(volatile int* flag) {
  while (*flag == 0) continue;
}

void test_memory() {
  size_t before = 0, after = 0, total = 0, pitch = 0;
  char *bytes = nullptr, *rows = nullptr, text[8] = "";
  OK(cudaMemGetInfo(&before, &total));
  expect_refusal(cudaMalloc(&bytes, total + 1), cudaErrorMemoryAllocation);
  expect_refusal(cudaMalloc(&bytes, ~size_t{0}), cudaErrorMemoryAllocation);
  OK(cudaMalloc(&bytes, 1 << 20));
  OK(cudaMemGetInfo(&after, &total));
  EXPECT((!kIsCnuas || before - after == 1 << 20) && reinterpret_cast<size_t>(bytes) % 256 == 0);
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
  EXPECT(!kIsCnuas || after == before);

  std::vector<int> own(3000, 1);
  OK(cudaHostRegister(&own[1], 2999 * sizeof(int), cudaHostRegisterMapped));
  add<<<1, 1024>>>(&own[1500], 2);
  OK(cudaHostUnregister(&own[1]));
  EXPECT(own[1499] == 1 && own[1500] == 3 && own[2523] == 3 && own[2524] == 1);
}

void test_managed_variables() {
  EXPECT(weights[1] == 2.5F && hosts_alone++ == 9);
  weights[0] = 10;
  weigh<<<1, 1>>>();
  float sum = 0;
  OK(cudaMemcpyFromSymbol(&sum, weights, sizeof sum, 2 * sizeof sum));
  EXPECT(sum == 12.5F && weights[2] == 12.5F);
  OK(cudaDeviceReset());
  weigh<<<1, 1>>>();
  OK(cudaDeviceSynchronize());
  EXPECT(weights[2] == 25);
}

void test_volumes() {
  char letters[] = "abcdefghijkl", back[] = "............";
  cudaPitchedPtr volume;
  OK(cudaMalloc3D(&volume, make_cudaExtent(3, 2, 2)));
  OK(cudaMemset3D(volume, '-', make_cudaExtent(3, 2, 2)));
  cudaMemcpy3DParms in = {}, out = {};
  in.srcPtr = make_cudaPitchedPtr(letters, 3, 3, 2), in.srcPos = make_cudaPos(1, 1, 0);
  in.dstPtr = out.srcPtr = volume, in.extent = make_cudaExtent(2, 1, 2), in.kind = cudaMemcpyHostToDevice;
  out.dstPtr = make_cudaPitchedPtr(back, 3, 3, 2), out.extent = make_cudaExtent(3, 2, 2),
  out.kind = cudaMemcpyDefault;
  OK(cudaMemcpy3D(&in));
  OK(cudaMemcpy3D(&out));
  EXPECT(strcmp(back, "ef----kl----") == 0);
  in.dstPos.z = 2;
  expect_refusal(cudaMemcpy3D(&in), cudaErrorInvalidValue);
  OK(cudaFree(volume.ptr));
}

void test_symbols_and_launches() {
  int value = 0;
  count<<<1, 1>>>();
  OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  EXPECT(value == 41);
  expect_refusal(cudaMemcpyToSymbol(counter, &value, sizeof value, 1), cudaErrorInvalidValue);
  expect_refusal(cudaMemcpyToSymbol(value, &value, sizeof value), cudaErrorInvalidSymbol);
  expect_refusal(cudaLaunchKernel(count, 1, 1, nullptr, 1 << 20), cudaErrorInvalidValue);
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
  OK(cudaLaunchHostFunc(
      follower, [](void* slot) { *static_cast<int*>(slot) += 10; }, &shared[1]));
  add<<<1, 1>>>(&shared[2], 5);
  EXPECT(cudaStreamQuery(held) == cudaErrorNotReady && cudaEventQuery(released) == cudaErrorNotReady);
  EXPECT(cudaEventElapsedTime(&milliseconds, start, released) == cudaErrorNotReady && shared[1] == 0 &&
         shared[2] == 0);
  add<<<1, 1, 0, apart>>>(shared, 1);
  OK(cudaDeviceSynchronize());
  OK(cudaEventElapsedTime(&milliseconds, start, released));
  EXPECT(shared[1] == 10 && shared[2] == 5 && milliseconds > 0);
  OK(cudaStreamDestroy(held));
  OK(cudaFreeHost(shared));
}

void test_matrix_unit() {
  float* m = nullptr;
  cublasHandle_t blas;
  const float two = 2, one = 1, start[] = {1, 2, 3, 4, 5, 6, 1, 0, 1, 10, 20};
  OK(cudaMallocManaged(&m, sizeof start));
  memcpy(m, start, sizeof start);
  EXPECT(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS);
  EXPECT(cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 1, 3, &two, m, 2, m + 6, 3, &one, m + 9, 2) ==
         CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 1, 3, &two, m, 3, m + 6, 3, &one, m + 9, 2) ==
         CUBLAS_STATUS_SUCCESS);
  OK(cudaDeviceSynchronize());
  EXPECT(m[9] == 18 && m[10] == 40);
  EXPECT(cublasSgemv(blas, CUBLAS_OP_N, 2, 3, &two, m, 2, m + 6, 1, &one, m + 9, 1) == CUBLAS_STATUS_SUCCESS);
  for (const cudaDataType type : {CUDA_R_32F, CUDA_R_16F}) {
    if (type == CUDA_R_16F && !kIsCnuas) continue;
    EXPECT(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, m + 1, type, 1, m + 2, type, 1, &one,
                        m, type, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) ==
           (type == CUDA_R_32F ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED));
  }
  OK(cudaDeviceSynchronize());
  EXPECT(m[9] == 30 && m[10] == 56 && m[0] == 7);
  // Backwards, x is 2 and 7, and y's first element is its last.
  EXPECT(cublasSgemv(blas, CUBLAS_OP_N, 2, 2, &one, m + 2, 2, m, -1, &one, m + 9, -1) ==
         CUBLAS_STATUS_SUCCESS);
  OK(cudaDeviceSynchronize());
  EXPECT(m[10] == 56 + 3 * 2 + 5 * 7 && m[9] == 30 + 4 * 2 + 6 * 7);

  double* wide = reinterpret_cast<double*>(m);
  const double nearly_one = 1 + 0x1p-40, zero = 0;
  wide[0] = 3;
  EXPECT(cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &nearly_one, wide, 1, wide, 1, &zero, wide + 1,
                     1) == CUBLAS_STATUS_SUCCESS);
  OK(cudaDeviceSynchronize());
  EXPECT(wide[1] == 9 * nearly_one);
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
  test_managed_variables();
  test_memory();
  test_volumes();
  test_symbols_and_launches();
  test_streams();
  test_matrix_unit();
  test_every_device();
  return verdict();
}
