// Launch shapes, shared memory, kernels' attributes, and printf.
#include "probe.h"

__global__ void __launch_bounds__(64) bounded() {}
__global__ void all_dynamic(int* out) {
  extern __shared__ int room[];
  room[threadIdx.x] = 1;
  __syncthreads();
  *out = room[0];
}
__global__ void partly_static(int* out) {
  __shared__ volatile int tile[4096];
  tile[*out] = 1;
  __syncthreads();
  *out = tile[0];
}

constexpr auto kOptIn = cudaFuncAttributeMaxDynamicSharedMemorySize;
constexpr auto kCarveout = cudaFuncAttributePreferredSharedMemoryCarveout;

static int attribute(cudaDeviceAttr which) {
  int value = 0;
  cudaDeviceGetAttribute(&value, which, 0);
  return value;
}

CASE(shapes) {
  LAUNCH(nothing<<<0, 1>>>());
  LAUNCH(nothing<<<1, 0>>>());
  LAUNCH(nothing<<<1, 1025>>>());
  LAUNCH(nothing<<<1, dim3(32, 33)>>>());
  LAUNCH(nothing<<<1, dim3(1, 1, 64)>>>());
  LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
  LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
  LAUNCH(nothing<<<1U << 31, 1>>>());
  LAUNCH(bounded<<<1, 64>>>());
  LAUNCH(bounded<<<1, 65>>>());
  SHOW(cudaLaunchKernel(nothing, 1, 1025, nullptr));
  SHOW(cudaLaunchKernel(bounded, 1, 65, nullptr));
  SHOW(cudaLaunchCooperativeKernel(nothing, 0, 1, nullptr));
  SHOW(cudaLaunchCooperativeKernel(nothing, 1 << 20, 1, nullptr));
  SHOW(cudaDeviceSynchronize());
}

CASE(what_is_no_kernel) {
  cudaFuncAttributes attributes;
  int blocks = 0;
  for (const void* function : {static_cast<const void*>(nullptr), (const void*)attribute}) {
    settings = function == nullptr ? "null " : "host ";
    SHOW(cudaLaunchKernel(function, 1, 1, nullptr, 0, nullptr));
    SHOW(cudaFuncGetAttributes(&attributes, function));
    SHOW(cudaFuncSetAttribute(function, kOptIn, 0));
    SHOW(cudaFuncSetCacheConfig(function, cudaFuncCachePreferL1));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, 32, 0));
  }
  settings.clear();
  SHOW(cudaFuncGetAttributes(nullptr, nothing));
  SHOW(cudaLaunchKernel(store, 1, 1, nullptr));
}

CASE(opting_in_to_shared_memory) {
  int* out = on_device<int>({0});
  const int most = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  cudaFuncAttributes found;
  GET(found.maxDynamicSharedSizeBytes, cudaFuncGetAttributes(&found, all_dynamic));
  GET(found.maxDynamicSharedSizeBytes, cudaFuncGetAttributes(&found, partly_static));
  SHOW(found.sharedSizeBytes);
  EACH(size_t, bytes, 32768, 32769, 49152, 49153) {
    LAUNCH(all_dynamic<<<1, 32, bytes>>>(out));
    LAUNCH(partly_static<<<1, 32, bytes>>>(out));
  }
  EACH(int, allowed, 65536, 1024, 0, -1) {
    SHOW(cudaFuncSetAttribute(all_dynamic, kOptIn, allowed));
    GET(found.maxDynamicSharedSizeBytes, cudaFuncGetAttributes(&found, all_dynamic));
    EACH(size_t, bytes, 1024, 1025, 65536, 65537) LAUNCH(all_dynamic<<<1, 32, bytes>>>(out));
  }
  LAUNCH(partly_static<<<1, 32, 40000>>>(out));
  SHOW(cudaFuncSetAttribute(all_dynamic, kOptIn, most + 1));
  SHOW(cudaFuncSetAttribute(all_dynamic, kOptIn, most));
  LAUNCH(all_dynamic<<<1, 32, most>>>(out));
  SHOW(cudaFuncSetAttribute(partly_static, kOptIn, most - 16383));
  SHOW(cudaFuncSetAttribute(partly_static, kOptIn, most - 16384));
}

CASE(other_attributes) {
  cudaFuncAttributes found;
  GET(found.maxThreadsPerBlock, cudaFuncGetAttributes(&found, bounded));
  EACH(int, percent, -2, -1, 0, 50, 100, 101) SHOW(cudaFuncSetAttribute(nothing, kCarveout, percent));
  EACH(int, which, 0, 7, 99) SHOW(cudaFuncSetAttribute(nothing, cudaFuncAttribute(which), 0));
}

CASE(occupancy) {
  int blocks = 0, size = 0;
  EACH(int, threads, -1, 0, 64, 65, 1025)
    GET((blocks > 0), cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, threads, 0));
  EACH(size_t, bytes, 49152, 49153, 1 << 20) {
    GET((blocks > 0), cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, all_dynamic, 32, bytes));
    GET(std::vector<int>({blocks > 0, size > 0}),
        cudaOccupancyMaxPotentialBlockSize(&blocks, &size, all_dynamic, bytes));
  }
  cudaFuncSetAttribute(all_dynamic, kOptIn, 65536);
  GET((blocks > 0), cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, all_dynamic, 32, 65536));
  EACH(int, most, -1, 0, 20, 64, 2000)
    GET(size, cudaOccupancyMaxPotentialBlockSize(&blocks, &size, bounded, 0, most));
  SHOW(cudaOccupancyMaxPotentialBlockSize(nullptr, &size, bounded));
  SHOW(cudaOccupancyMaxPotentialBlockSize(&blocks, nullptr, bounded));
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(nullptr, bounded, 32, 0));
}

__global__ void print_forms(const char* none, int* results) {
  results[0] = printf("no arguments\n");
  results[1] =
      printf("%d %5.2f %-4s| %c %#llx %lu %e %g\n", -7, 2.5F, "ab", 'z', 1ULL << 40, 1UL << 33, 1e10, 1e-5);
  results[2] = printf("%hd %hu %+05d %o %X %a 100%%\n", 70000, 70000, 42, 8, 255, 1.5);
  results[3] = printf("%s %p %p %.2s\n", none, none, none + 16, "abcdef");
  results[4] = printf(none);
  results[5] = printf("%d %d\n", 1, 2, 3);
}
__global__ void print_rare_forms() { printf("star %*d|%.*f|\n", 4, 1, 2, 0.125); }
__global__ void print_many_arguments() {
#define EIGHT(n) n, n, n, n, n, n, n, n
#define FORMS "%d %d %d %d %d %d %d %d "
  printf(FORMS FORMS FORMS FORMS "\n", EIGHT(1), EIGHT(2), EIGHT(3), EIGHT(4));
}

CASE(printing) {
  int* results = on_device(std::vector<int>(6));
  print_forms<<<1, 1>>>(nullptr, results);
  SHOW(fetch(results, 6));
  print_many_arguments<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  print_rare_forms<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
}
