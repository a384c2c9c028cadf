// Errors, devices, their flags and limits, and what a reset or a fault leaves.
#include <cuda_profiler_api.h>

#include "probe.h"

__device__ int counter = 7;
__managed__ int managed_counter = 7;

__global__ void say_hello() { printf("hello from the kernel\n"); }
__global__ void try_malloc(size_t bytes, int* worked) {
  void* volatile block = malloc(bytes);
  *worked = block != nullptr;
  free(block);
}

CASE(the_last_error) {
  int number = 0;
  cudaSetDevice(-1);
  SHOW(words(cudaPeekAtLastError()));
  SHOW(words(cudaGetDevice(&number)));
  SHOW(std::async(std::launch::async, [] { return words(cudaGetLastError()); }).get());
  SHOW(words(cudaGetLastError()));
  SHOW(words(cudaGetLastError()));
  cudaSetDevice(-1);
  SHOW(cudaDeviceReset());
  SHOW(cudaGetErrorName(cudaError_t(998)));
}

CASE(null_results) {
  SHOW(cudaDriverGetVersion(nullptr));
  SHOW(cudaRuntimeGetVersion(nullptr));
  SHOW(cudaGetDeviceCount(nullptr));
  SHOW(cudaGetDevice(nullptr));
  SHOW(cudaGetDeviceFlags(nullptr));
  SHOW(cudaGetDeviceProperties(nullptr, 0));
  SHOW(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
  SHOW(cudaDeviceGetLimit(nullptr, cudaLimitStackSize));
  SHOW(cudaDeviceGetStreamPriorityRange(nullptr, nullptr));
  SHOW(cudaMemGetInfo(nullptr, nullptr));
  SHOW(cudaDeviceGetPCIBusId(nullptr, 20, 0));
}

CASE(questions_about_devices) {
  int number = 0;
  char text[32] = "";
  cudaDeviceProp properties = {};
  GET(number, cudaChooseDevice(&number, &properties));
  SHOW(cudaChooseDevice(&number, nullptr));
  SHOW(cudaChooseDevice(nullptr, &properties));
  EACH(int, device, -1, 77) {
    SHOW(cudaSetDevice(device));
    SHOW(cudaGetDeviceProperties(&properties, device));
    SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, device));
    SHOW(cudaDeviceGetPCIBusId(text, sizeof text, device));
    SHOW(cudaDeviceCanAccessPeer(&number, 0, device));
    SHOW(cudaDeviceCanAccessPeer(&number, device, 0));
  }
  GET(number, cudaDeviceCanAccessPeer(&number, 0, 0));
  EACH(int, attribute, 0, 1, 2, 4, 5, 6, 8, 9, 10, 11, 12, 14, 78, 115, 9999)
    GET(number, cudaDeviceGetAttribute(&number, cudaDeviceAttr(attribute), 0));
  EACH(int, room, 0, 5, 12, 13) {
    memset(text, 0, sizeof text);
    SHOW(cudaDeviceGetPCIBusId(text, room, 0));
    SHOW(strlen(text));
  }
  SHOW(cudaProfilerStop());
  SHOW(cudaProfilerStart());
  SHOW(cudaProfilerStart());
  SHOW(cudaProfilerStop());
}

CASE(device_flags) {
  unsigned got = 0;
  GET(got, cudaGetDeviceFlags(&got));
  EACH(unsigned, flags, 4, 1, 2, 3, 5, 6, 7, 8, 0, 16, 32, 64, 128, 256, 20, ~0U) {
    SHOW(cudaSetDeviceFlags(flags));
    GET(got, cudaGetDeviceFlags(&got));
  }
  SHOW(cudaFree(nullptr));
  SHOW(cudaSetDeviceFlags(cudaDeviceScheduleYield));
  GET(got, cudaGetDeviceFlags(&got));
}

CASE(cache_and_banks) {
  EACH(int, choice, 0, 2, 3, 4, -1) {
    SHOW(cudaDeviceSetCacheConfig(cudaFuncCache(choice)));
    SHOW(cudaFuncSetCacheConfig(nothing, cudaFuncCache(choice)));
    SHOW(cudaDeviceSetSharedMemConfig(cudaSharedMemConfig(choice)));
    SHOW(cudaFuncSetSharedMemConfig((const void*)nothing, cudaSharedMemConfig(choice)));
  }
}

CASE(limits) {
  size_t got = 0;
  EACH(int, limit, 0, 2, 3, 99) GET(got, cudaDeviceGetLimit(&got, cudaLimit(limit)));
  SHOW(cudaDeviceSetLimit(cudaLimit(99), 1));
  EACH(size_t, bytes, 0, 1, 1000, 4097, 65536, 524289, size_t{1} << 40) {
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, bytes));
    GET(got, cudaDeviceGetLimit(&got, cudaLimitStackSize));
  }
  EACH(size_t, bytes, 0, 1000, 1 << 20, 5'000'001, 64 << 20) {
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, bytes));
    GET(got, cudaDeviceGetLimit(&got, cudaLimitPrintfFifoSize));
  }
  EACH(size_t, bytes, 0, 1000, 1 << 20, 5'000'001, 32 << 20) {
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes));
    GET(got, cudaDeviceGetLimit(&got, cudaLimitMallocHeapSize));
  }
  SHOW(cudaDeviceReset());
  EACH(int, limit, 0, 2) GET(got, cudaDeviceGetLimit(&got, cudaLimit(limit)));
}

CASE(limits_once_in_use) {
  int* worked = on_device<int>({0});
  LAUNCH(nothing<<<1, 1>>>());
  SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 16 << 20));
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  say_hello<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  EACH(size_t, mib, 16, 24) SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, mib << 20));
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 24 << 20));
  EACH(size_t, mib, 20, 40) {
    try_malloc<<<1, 1>>>(mib << 20, worked);
    SHOW(fetch(worked, 1));
  }
  EACH(size_t, mib, 24, 48) SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, mib << 20));
  SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
}

CASE(a_reset_waits) {
  const cudaStream_t apart = new_stream(cudaStreamNonBlocking);
  const Hold hold(apart, 1500);
  say_hello<<<1, 1, 0, apart>>>();
  SHOW(cudaDeviceReset());
  SHOW(hold.ran_out());
}

CASE(what_a_reset_leaves) {
  int *old = on_device<int>({1}), *pinned = nullptr, value = 9;
  cudaPointerAttributes attributes;
  cudaMallocHost(&pinned, 4);
  cudaMemcpyToSymbol(counter, &value, sizeof value);
  managed_counter = 9;
  SHOW(cudaDeviceReset());
  SHOW(cudaDeviceReset());
  SHOW(cudaFree(old));
  SHOW(cudaFreeHost(pinned));
  GET(attributes.type, cudaPointerGetAttributes(&attributes, old));
  GET(value, cudaMemcpyFromSymbol(&value, counter, sizeof value));
  GET(value, cudaMemcpyFromSymbol(&value, managed_counter, sizeof value));
}

CASE(after_a_fault) {
  int number = 0, *memory = on_device<int>({1}), *pinned = nullptr;
  unsigned flags = 0;
  size_t bytes = 0;
  float milliseconds = 0;
  char text[32];
  cudaDeviceProp properties;
  cudaPointerAttributes attributes;
  cudaFuncAttributes kernel;
  cudaMallocHost(&pinned, 4);
  cudaStream_t stream = new_stream();
  cudaEvent_t recorded = new_event(), fresh = new_event();
  cudaEventRecord(recorded);
  store<<<1, 1>>>(nullptr, 1);
  SHOW(words(cudaDeviceSynchronize()));
  SHOW(words(cudaGetLastError()));
  SHOW(words(cudaGetLastError()));
  SHOW(words(cudaPeekAtLastError()));
  SHOW(cudaGetDeviceCount(&number));
  SHOW(cudaGetDevice(&number));
  SHOW(cudaSetDevice(0));
  SHOW(cudaGetDeviceProperties(&properties, 0));
  SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
  SHOW(cudaDeviceGetPCIBusId(text, sizeof text, 0));
  SHOW(cudaGetDeviceFlags(&flags));
  SHOW(cudaSetDeviceFlags(0));
  SHOW(cudaDeviceGetLimit(&bytes, cudaLimitStackSize));
  SHOW(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  SHOW(cudaDeviceGetStreamPriorityRange(&number, &number));
  SHOW(cudaProfilerStart());
  SHOW(cudaMemGetInfo(&bytes, &bytes));
  SHOW(cudaPointerGetAttributes(&attributes, memory));
  SHOW(cudaFuncGetAttributes(&kernel, nothing));
  SHOW(cudaMemcpy(&number, memory, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(&number, memory, 0, cudaMemcpyDeviceToHost));
  SHOW(cudaHostGetDevicePointer(&pinned, pinned, 0));
  LAUNCH(nothing<<<1, 1>>>());
  SHOW(cudaStreamQuery(stream));
  SHOW(cudaStreamGetFlags(stream, &flags));
  SHOW(cudaEventQuery(recorded));
  SHOW(cudaEventQuery(fresh));
  SHOW(cudaEventSynchronize(fresh));
  SHOW(cudaEventElapsedTime(&milliseconds, recorded, recorded));
  SHOW(cudaEventDestroy(fresh));
  SHOW(cudaEventCreate(&fresh));
  SHOW(cudaStreamDestroy(stream));
  SHOW(cudaFree(nullptr));
  SHOW(cudaFree(memory));
  SHOW(cudaFreeHost(pinned));
  SHOW(cudaDeviceReset());
  SHOW(cudaMalloc(&memory, 4));
}

CASE(a_fault_that_only_a_reset_meets) {
  store<<<1, 1>>>(nullptr, 1);
  SHOW(cudaDeviceReset());
}

CASE(a_forked_child) {
  int* memory = on_device<int>({1});
  if (fork() == 0) {
    int number = 0;
    SHOW(words(cudaGetDeviceCount(&number)));
    SHOW(words(cudaMalloc(&memory, 4)));
    SHOW(words(cudaDeviceSynchronize()));
    _exit(0);
  }
  wait(nullptr);
  SHOW(fetch(memory, 1));
}
