// Errors, devices and their properties.
#include <fmt/core.h>

#include "gpu/runtime/runtime.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

// The machine's memory and processors are real. The rest are a V100's, the device that the PTX is made for.
cudaDeviceProp properties_of(int ordinal) {
  const DeviceState state = the_runtime().session(ordinal)->device().state();
  cudaDeviceProp properties{.totalGlobalMem = state.total_bytes,
                            .totalConstMem = 64 << 10,
                            .memPitch = INT32_MAX,
                            .textureAlignment = 256,
                            .sharedMemPerBlock = 48 << 10,
                            .sharedMemPerBlockOptin = kMaxSharedBytes,
                            .sharedMemPerMultiprocessor = kMaxSharedBytes,
                            .major = 7,
                            .minor = 0,
                            .warpSize = kLanes,
                            .multiProcessorCount = static_cast<int>(state.processors),
                            .clockRate = 1'000'000,
                            .memoryClockRate = 877'000,
                            .memoryBusWidth = 4096,
                            .l2CacheSize = 6 << 20,
                            .maxThreadsPerBlock = kMaxThreadsPerBlock,
                            .maxThreadsPerMultiProcessor = 2048,
                            .maxBlocksPerMultiProcessor = 1,
                            .regsPerBlock = 64 << 10,
                            .regsPerMultiprocessor = 64 << 10,
                            .asyncEngineCount = 2,
                            .pciBusID = the_runtime().device(ordinal).slot + 1,
                            .deviceOverlap = 1,
                            .kernelExecTimeoutEnabled = the_runtime().time_limit().count() != 0,
                            .canMapHostMemory = 1,
                            .concurrentKernels = 1,
                            .unifiedAddressing = 1,
                            .managedMemory = 1,
                            .concurrentManagedAccess = 1,
                            .cooperativeLaunch = 1,
                            .hostNativeAtomicSupported = 1,
                            .directManagedMemAccessFromHost = 1,
                            .canUseHostPointerForRegisteredMem = 1};
  std::copy(kMaxBlock.begin(), kMaxBlock.end(), properties.maxThreadsDim);
  std::copy(kMaxGrid.begin(), kMaxGrid.end(), properties.maxGridSize);
  fmt::format_to(properties.name, "CnuasGPU ({})", the_runtime().device(ordinal).back_end);
  return properties;
}

cudaError_t current_fault() {
  for (const auto& session : the_runtime().open_sessions()) {
    if (session->ordinal() == Runtime::current_ordinal()) return session->fault();
  }
  return cudaSuccess;
}

struct ErrorText {
  cudaError_t error;
  const char *name, *words;
};

ErrorText text_of(cudaError_t error) {
#define CNUAS_TEXT(name, value, words) {name, #name, words},
  static constexpr ErrorText kTexts[] = {CNUAS_CUDA_ERRORS(CNUAS_TEXT)};
  for (const ErrorText& text : kTexts) {
    if (text.error == error) return text;
  }
  return {error, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

cudaError_t cudaPeekAtLastError() { return last_error() != cudaSuccess ? last_error() : current_fault(); }

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error() = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).words; }

cudaError_t cudaDriverGetVersion(int* version) {
  return api([&] { out(version) = CUDART_VERSION; });
}
cudaError_t cudaRuntimeGetVersion(int* version) {
  return api([&] { out(version) = CUDART_VERSION; });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return api([&] {
    out(count) = 0;
    *count = static_cast<int>(the_runtime().devices().size());
  });
}

cudaError_t cudaGetDevice(int* device) {
  return api([&] { out(device) = Runtime::current_ordinal(); });
}

cudaError_t cudaSetDevice(int device) {
  return api([&] {
    the_runtime().device(device);
    Runtime::current_ordinal() = device;
  });
}

// All of a program's devices can do the same things.
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) {
  return api([&] {
    the_runtime().devices();
    out(device) = 0;
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return api([&] { out(flags) = cudaDeviceMapHost; });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int room, int device) {
  return api([&] {
    std::snprintf(&out(text), std::max(room, 0), "0000:%02x:00.0", properties_of(device).pciBusID);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return api([&] { out(properties) = properties_of(device); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return api([&] {
    const cudaDeviceProp properties = properties_of(device);
#define CNUAS_CASE(name, number, property) \
  case name: out(value) = static_cast<int>(properties.property); return;
    switch (attribute) { CNUAS_CUDA_ATTRIBUTES(CNUAS_CASE) }
    refuse(cudaErrorInvalidValue, "there is no such attribute");
  });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return api([&] {
    switch (limit) {
      case cudaLimitStackSize: out(value) = kMaxStackBytes; return;
      case cudaLimitPrintfFifoSize: out(value) = kMaxPrintedBytes; return;
      case cudaLimitMallocHeapSize: out(value) = the_runtime().session()->heap_bytes; return;
    }
    refuse(cudaErrorUnsupportedLimit);
  });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return api([&] {
    size_t most = 0;
    if (const cudaError_t error = cudaDeviceGetLimit(&most, limit)) refuse(error);
    if (limit == cudaLimitMallocHeapSize) the_runtime().session()->heap_bytes = value;
    if (limit == cudaLimitStackSize && value > most) {
      refuse(cudaErrorInvalidValue, fmt::format("a thread's stack has {} bytes at most", most));
    }
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return api([&] {
    the_runtime().device(device);
    the_runtime().device(peer);
    out(can_access) = 0;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return api([] {
    const std::shared_ptr<Session> session = the_runtime().session();
    session->finish(session->everything());
  });
}

cudaError_t cudaDeviceReset() {
  return api([] {
    the_runtime().reset(Runtime::current_ordinal());
    last_error() = cudaSuccess;
  });
}

cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

// These tune or measure hardware that is not there.
cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }
