// Errors, devices and their properties.
#include <fmt/format.h>

#include <bit>
#include <utility>

#include "gpu/runtime/copies.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

// The machine's memory and processors are real. The rest are a V100's, the device that the PTX is made for.
cudaDeviceProp properties_of(int ordinal) {
  const DeviceState state = the_runtime().open(ordinal)->device().state();
  cudaDeviceProp properties{.totalGlobalMem = state.total_bytes,
                            .totalConstMem = 64 << 10,
                            .memPitch = kMaxPitch,
                            .textureAlignment = kPitchAlignment,
                            .sharedMemPerBlock = kUsualSharedBytes,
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
                            .canUseHostPointerForRegisteredMem = 1,
                            .memoryPoolsSupported = 1};
  std::copy(kMaxBlock.begin(), kMaxBlock.end(), properties.maxThreadsDim);
  std::copy(kMaxGrid.begin(), kMaxGrid.end(), properties.maxGridSize);
  fmt::format_to(properties.name, "CnuasGPU ({})", the_runtime().device(ordinal).back_end);
  return properties;
}

// CUDA moves a size that is out of range to the nearest that it has, and cudaDeviceGetLimit tells which.
void resize(Settings::Room& room, std::uint64_t bytes, std::uint64_t least, std::uint64_t most,
            std::uint64_t step, const char* user) {
  if (room.is_in_use) {
    refuse(cudaErrorInvalidValue,
           fmt::format("set the limit before launching any kernel that calls {}", user));
  }
  room.bytes = round_up(std::min(std::max(bytes, least), most), step);
}

[[noreturn]] void refuse_limit(cudaLimit limit) {
  constexpr int kLastInCuda = 6;
  check_choice(limit, 0, kLastInCuda, "a cudaLimit");
  refuse(cudaErrorUnsupportedLimit);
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

cudaError_t cudaPeekAtLastError() { return last_error(); }

cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }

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
  return api([&] {
    Runtime::check_caller();
    the_runtime().devices();
    out(device) = Runtime::current_ordinal();
  });
}

cudaError_t cudaSetDevice(int device) {
  return api([&] {
    the_runtime().device(device);
    Runtime::current_ordinal() = device;
  });
}

// All of a program's devices can do the same things.
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return api([&] {
    out(wanted);
    the_runtime().devices();
    out(device) = 0;
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return api([&] {
    check_flags(flags, cudaDeviceMask);
    if (std::popcount(flags & cudaDeviceScheduleMask) > 1)
      refuse(cudaErrorInvalidValue, "give at most one of the cudaDeviceSchedule flags");
    the_runtime().open(Runtime::current_ordinal())->settings.flags =
        flags & (cudaDeviceScheduleMask | cudaDeviceLmemResizeToMax | cudaDeviceSyncMemops);
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return api([&] {
    out(flags) = the_runtime().open(Runtime::current_ordinal())->settings.flags | cudaDeviceMapHost;
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int room, int device) {
  return api([&] {
    const int bus = properties_of(device).pciBusID;
    if (const int length = std::snprintf(&out(text), std::max(room, 0), "0000:%02x:00.0", bus);
        length >= room)
      refuse(cudaErrorInvalidValue, fmt::format("the id needs room for {} characters", length + 1));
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
    const std::shared_ptr<Session> session = the_runtime().session();
    switch (limit) {
      case cudaLimitStackSize: out(value) = session->settings.stack_bytes; return;
      case cudaLimitPrintfFifoSize: out(value) = session->settings.printed.bytes; return;
      case cudaLimitMallocHeapSize: out(value) = session->settings.heap.bytes; return;
    }
    refuse_limit(limit);
  });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return api([&] {
    const std::shared_ptr<Session> session = the_runtime().session();
    Settings& settings = session->settings;
    switch (limit) {
      case cudaLimitStackSize:
        if (value > kMaxStackBytes)
          refuse(cudaErrorInvalidValue, fmt::format("a thread's stack has {} bytes at most", kMaxStackBytes));
        settings.stack_bytes = round_up(value, 16);
        return;
      case cudaLimitPrintfFifoSize:
        return resize(settings.printed, value, 512 << 10, kMaxPrintedBytes, 256, "printf");
      case cudaLimitMallocHeapSize:
        return resize(settings.heap, value, 4 << 20, session->device().state().total_bytes, 64 << 10,
                      "malloc or free");
    }
    refuse_limit(limit);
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
  return api([] { the_runtime().reset(Runtime::current_ordinal()); });
}

cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

// These tune or measure hardware that is not there, and CUDA may ignore them too.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return api([&] {
    the_runtime().session();
    check_choice(preference, cudaFuncCachePreferNone, cudaFuncCachePreferEqual, "a cudaFuncCache");
  });
}

cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig banks) {
  return api([&] {
    the_runtime().session();
    check_choice(banks, cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeEightByte,
                 "a cudaSharedMemConfig");
  });
}

cudaError_t cudaProfilerStart() {
  return api([] { the_runtime().session(); });
}
cudaError_t cudaProfilerStop() {
  return api([] { the_runtime().session(); });
}
