// What the conformance programs cannot ask of one real GPU: the rules for two devices, calls that CUDA leaves
// undefined, and what Cnuas reports of lost work. The argument names the test.
#include <cublas_v2.h>
#include <curand.h>
#include <curand_kernel.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

constexpr auto kBadHandle = cudaErrorInvalidResourceHandle;

__global__ void store(int* to, int value) { *to = value; }
__global__ void print_line() { printf("a line\n"); }
__global__ void print_wide(int width) { printf("%*d\n", width, 7); }
__global__ void print_and_spin(volatile int* started) {
  printf("so far\n");
  for (*started = 1; *started != 0;) __nanosleep(1000);
}

// Holds up a stream until it is opened.
struct Gate {
  explicit Gate(cudaStream_t stream) {
    const auto wait = [](void* gate) {
      while (!static_cast<Gate*>(gate)->is_open) usleep(1000);
    };
    OK(cudaLaunchHostFunc(stream, wait, this));
  }
  std::atomic<bool> is_open = false;
};

struct OnDevice {
  explicit OnDevice(int ordinal) {
    OK(cudaSetDevice(ordinal));
    OK(cudaStreamCreate(&stream));
    OK(cudaEventCreate(&event));
    OK(cudaMalloc(&memory, 4));
    EXPECT(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS);
    EXPECT(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT) == CURAND_STATUS_SUCCESS);
  }
  cublasStatus_t multiply() const {
    float one = 1, *m = reinterpret_cast<float*>(memory);
    return cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, m, 1, m, 1, &one, m, 1);
  }

  cudaStream_t stream;
  cudaEvent_t event;
  int* memory;
  cublasHandle_t blas;
  curandGenerator_t generator;
};

// "Stream and Event Behavior", in the programming guide's part on several devices.
void two_devices() {
  const OnDevice other(0), own(1);
  float milliseconds = 0;
  store<<<1, 1, 0, other.stream>>>(other.memory, 1);
  EXPECT(cudaGetLastError() == kBadHandle);
  expect_refusal(cudaEventRecord(other.event, own.stream), kBadHandle);
  expect_refusal(cudaEventRecord(other.event), kBadHandle);
  OK(cudaEventRecord(other.event, other.stream));
  OK(cudaEventRecord(own.event, own.stream));
  OK(cudaStreamWaitEvent(own.stream, other.event));
  OK(cudaEventSynchronize(other.event));
  OK(cudaEventQuery(other.event));
  OK(cudaMemcpyAsync(own.memory, other.memory, 4, cudaMemcpyDefault, other.stream));
  expect_refusal(cudaEventElapsedTime(&milliseconds, other.event, own.event), kBadHandle);
  expect_refusal(cudaMemcpyPeer(own.memory, 0, other.memory, 1, 4), cudaErrorInvalidValue);
  EXPECT(other.multiply() == CUBLAS_STATUS_EXECUTION_FAILED);
  EXPECT(cublasSetStream(own.blas, other.stream) == CUBLAS_STATUS_SUCCESS);
  EXPECT(own.multiply() == CUBLAS_STATUS_EXECUTION_FAILED);
  EXPECT(curandGenerate(other.generator, reinterpret_cast<unsigned*>(own.memory), 1) ==
         CURAND_STATUS_LAUNCH_FAILURE);

  cudaPointerAttributes attributes;
  void* ordered = nullptr;
  OK(cudaMallocAsync(&ordered, 4, other.stream));
  OK(cudaPointerGetAttributes(&attributes, ordered));
  EXPECT(attributes.device == 0);

  unsigned flags = 0;
  cudaFuncAttributes kernel;
  OK(cudaSetDeviceFlags(cudaDeviceScheduleYield));
  OK(cudaFuncSetAttribute(store, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
  OK(cudaSetDevice(0));
  OK(cudaGetDeviceFlags(&flags));
  OK(cudaFuncGetAttributes(&kernel, store));
  EXPECT((flags & cudaDeviceScheduleMask) == 0 && kernel.maxDynamicSharedSizeBytes == 48 << 10);
}

void a_copy_between_devices_takes_its_turn_on_both() {
  const OnDevice to(1), from(0);
  int value = 0;
  Gate gate(from.stream);
  store<<<1, 1, 0, from.stream>>>(from.memory, 5);
  OK(cudaSetDevice(1));
  OK(cudaMemcpy(to.memory, from.memory, 4, cudaMemcpyDefault));
  EXPECT(cudaStreamQuery(nullptr) == cudaErrorNotReady);
  OK(cudaSetDevice(0));
  store<<<1, 1>>>(from.memory, 6);
  gate.is_open = true;
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpy(&value, to.memory, 4, cudaMemcpyDeviceToHost));
  EXPECT(value == 5);
}

void expect_stale(const OnDevice& old) {
  void* block = nullptr;
  int* managed = nullptr;
  OK(cudaMallocManaged(&managed, 4));
  expect_refusal(cudaMallocAsync(&block, 4, old.stream), kBadHandle);
  expect_refusal(cudaFreeAsync(nullptr, old.stream), kBadHandle);
  expect_refusal(cudaMemcpyAsync(managed, managed, 4, cudaMemcpyDefault, old.stream), kBadHandle);
  expect_refusal(cudaMemsetAsync(managed, 0, 4, old.stream), kBadHandle);
  expect_refusal(cudaMemPrefetchAsync(managed, 4, 0, old.stream), kBadHandle);
  expect_refusal(cudaStreamAttachMemAsync(old.stream, managed), kBadHandle);
  expect_refusal(cudaStreamDestroy(old.stream), kBadHandle);
  expect_refusal(cudaEventRecord(old.event), kBadHandle);
  expect_refusal(cudaEventQuery(old.event), kBadHandle);
  EXPECT(old.multiply() != CUBLAS_STATUS_SUCCESS);
  curandGenerator_t fresh;
  EXPECT(curandCreateGenerator(&fresh, CURAND_RNG_PSEUDO_DEFAULT) == CURAND_STATUS_SUCCESS);
  EXPECT(curandSetStream(fresh, old.stream) == CURAND_STATUS_LAUNCH_FAILURE);
  EXPECT(curandGenerate(fresh, reinterpret_cast<unsigned*>(managed), 1) == CURAND_STATUS_SUCCESS);
  EXPECT(curandGenerate(old.generator, reinterpret_cast<unsigned*>(managed), 1) != CURAND_STATUS_SUCCESS);
}

void stale_handles() {
  const OnDevice destroyed(0), reset(0);
  OK(cudaStreamDestroy(destroyed.stream));
  OK(cudaEventDestroy(destroyed.event));
  EXPECT(cublasDestroy(destroyed.blas) == CUBLAS_STATUS_SUCCESS);
  EXPECT(curandDestroyGenerator(destroyed.generator) == CURAND_STATUS_SUCCESS);
  expect_stale(destroyed);
  OK(cudaDeviceReset());
  expect_stale(reset);
}

void go_to_a_sound_device() {
  cudaGetLastError();
  OK(cudaSetDevice(1));
}

void memory_that_a_stream_will_free() {
  const OnDevice own(0);
  size_t before = 0, after = 0, total = 0;
  int *first = nullptr, *second = nullptr;
  OK(cudaMemGetInfo(&before, &total));
  Gate gate(own.stream);
  OK(cudaMallocAsync(&first, total / 4 * 3, own.stream));
  store<<<1, 1, 0, own.stream>>>(first, 1);
  OK(cudaFreeAsync(first, own.stream));
  expect_refusal(cudaFreeAsync(first, own.stream), cudaErrorInvalidValue);
  expect_refusal(cudaFree(first), cudaErrorInvalidValue);
  std::thread opener([&] { usleep(50'000), gate.is_open = true; });
  OK(cudaMallocAsync(&second, total / 2, own.stream));
  opener.join();
  OK(cudaFreeAsync(second, own.stream));
  OK(cudaStreamSynchronize(own.stream));
  OK(cudaMemGetInfo(&after, &total));
  // The module's variables came in between.
  EXPECT(before - after < 4096);
  store<<<1, 1, 0, own.stream>>>(second, 1);
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  go_to_a_sound_device();
}

__device__ __noinline__ int descend(volatile int* levels) {
  return --*levels > 0 ? descend(levels) / *levels + 1 : (*levels = 1);
}
__global__ void recurse(int levels) {
  volatile int left = levels;
  left = descend(&left);
}

void the_stack_limit_bounds_recursion() {
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 16 << 10));
  recurse<<<1, 1>>>(200);
  OK(cudaDeviceSynchronize());
  OK(cudaDeviceReset());
  recurse<<<1, 1>>>(200);
  EXPECT(cudaDeviceSynchronize() == cudaErrorHardwareStackError);
  go_to_a_sound_device();
}

// The gate stays shut for longer than the patience that exit has.
void a_reset_waits() {
  Gate gate(nullptr);
  print_line<<<1, 1>>>();
  std::thread opener([&] { usleep(1'300'000), gate.is_open = true; });
  OK(cudaDeviceReset());
  EXPECT(gate.is_open);
  opener.join();
}

void exit_while_a_kernel_runs() {
  volatile int* started = nullptr;
  OK(cudaMallocHost(&started, 4));
  *started = 0;
  print_and_spin<<<1, 1>>>(started);
  while (*started == 0) usleep(1000);
  exit(0);
}

// The batch is as good as endless, and its products are large enough for OpenBLAS to use its threads.
void exit_while_products_run() {
  const OnDevice own(0);
  constexpr int kSide = 512;
  float *m = nullptr, one = 1;
  OK(cudaMalloc(&m, 2 * kSide * kSide * sizeof *m));
  EXPECT(cublasSgemmStridedBatched(own.blas, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, m, kSide, 0,
                                   m, kSide, 0, &one, m + kSide * kSide, kSide, 0,
                                   1 << 30) == CUBLAS_STATUS_SUCCESS);
  exit(0);
}

void print_9_mib() {
  print_wide<<<1, 9>>>((1 << 20) - 1);
  OK(cudaDeviceSynchronize());
}

void print_9_mib_with_room() {
  OK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 9 << 20));
  print_9_mib();
}

void what_the_manuals_forbid() {
  const OnDevice own(0);
  float *m = nullptr, one = 1;
  OK(cudaMallocManaged(&m, 64));
  OK(cudaStreamAttachMemAsync(own.stream, m, 64, cudaMemAttachSingle));
  expect_refusal(cudaStreamAttachMemAsync(nullptr, m, 0, cudaMemAttachSingle), cudaErrorInvalidValue);
  expect_refusal(cudaStreamAttachMemAsync(own.stream, m, 0, 0), cudaErrorInvalidValue);
  expect_refusal(cudaStreamAttachMemAsync(own.stream, m, 4), cudaErrorInvalidValue);
  expect_refusal(cudaStreamAttachMemAsync(own.stream, m + 1), cudaErrorInvalidValue);
  EXPECT(cublasSgemv(own.blas, CUBLAS_OP_N, 1, 1, &one, m, 1, m, 0, &one, m, 1) ==
         CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(cublasSgemv(own.blas, CUBLAS_OP_N, 1, 1, &one, m, 1, m, 1, &one, m, 0) ==
         CUBLAS_STATUS_INVALID_VALUE);
}

void memsets_wait_if_the_flag_says_so() {
  const OnDevice own(0);
  OK(cudaSetDeviceFlags(cudaDeviceSyncMemops));
  Gate gate(nullptr);
  std::thread opener([&] { usleep(50'000), gate.is_open = true; });
  OK(cudaMemset(own.memory, 0, 4));
  EXPECT(gate.is_open);
  opener.join();
}

// Each part is longer than one turn of all of a generator's lanes.
void random_numbers_go_on_from_call_to_call() {
  constexpr size_t kPart = 300'001;
  std::vector<double> whole(2 * kPart);
  double* parts = nullptr;
  OK(cudaMallocManaged(&parts, 2 * kPart * sizeof *parts));
  for (const curandRngType_t type : {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_PHILOX4_32_10}) {
    curandGenerator_t on_host, on_device;
    EXPECT(curandCreateGeneratorHost(&on_host, type) == 0 && curandCreateGenerator(&on_device, type) == 0);
    EXPECT(curandGenerateUniformDouble(on_host, whole.data(), 2 * kPart) == 0);
    for (double* part : {parts, parts + kPart})
      EXPECT(curandGenerateUniformDouble(on_device, part, kPart) == 0);
    OK(cudaDeviceSynchronize());
    EXPECT(std::equal(whole.begin(), whole.end(), parts) && whole.front() != whole.back());
  }
}

void generators_that_we_cannot_match() {
  for (const curandRngType_t type :
       {CURAND_RNG_PSEUDO_MRG32K3A, CURAND_RNG_PSEUDO_MTGP32, CURAND_RNG_PSEUDO_MT19937}) {
    curandGenerator_t generator;
    EXPECT(curandCreateGenerator(&generator, type) == CURAND_STATUS_TYPE_ERROR);
    EXPECT(curandCreateGeneratorHost(&generator, type) == CURAND_STATUS_TYPE_ERROR);
  }
}

#define NAMED(test) \
  { #test, test }

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> tests = {NAMED(two_devices),
                                                   NAMED(a_copy_between_devices_takes_its_turn_on_both),
                                                   NAMED(stale_handles),
                                                   NAMED(memory_that_a_stream_will_free),
                                                   NAMED(a_reset_waits),
                                                   NAMED(exit_while_a_kernel_runs),
                                                   NAMED(exit_while_products_run),
                                                   NAMED(print_9_mib),
                                                   NAMED(print_9_mib_with_room),
                                                   NAMED(what_the_manuals_forbid),
                                                   NAMED(memsets_wait_if_the_flag_says_so),
                                                   NAMED(random_numbers_go_on_from_call_to_call),
                                                   NAMED(generators_that_we_cannot_match),
                                                   NAMED(the_stack_limit_bounds_recursion)};
  tests.at(arguments[1])();
  return verdict();
}
