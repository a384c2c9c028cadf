#include "gpu/driver/devices.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "gpu/driver/capture.h"
#include "gpu/driver/copies.h"
#include "os/pci_layout.h"

namespace cnuas::gpu::driver {
namespace {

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

}  // namespace

ErrorText text_of(cudaError_t error) {
#define CNUAS_TEXT(name, value, words) {name, #name, words},
  static constexpr ErrorText kTexts[] = {CNUAS_CUDA_ERRORS(CNUAS_TEXT)};
  for (const ErrorText& text : kTexts) {
    if (text.error == error) return text;
  }
  return {error, "unrecognized error code", "unrecognized error code"};
}

const std::vector<Found>& all_devices() {
  static const auto& all = *new std::vector(discover_all_devices());
  return all;
}

DeviceState state_of(const Found& device) {
  for (const auto& session : the_driver().open_sessions()) {
    if (the_driver().device(session->ordinal()).slot == device.slot) return session->device().state();
  }
  if (device.usage) {
    const Usage usage = device.usage();
    std::uint64_t used = 0;
    for (const Usage::Process& process : usage.processes) used += process.bytes;
    return {usage.total_bytes, usage.total_bytes - std::min(used, usage.total_bytes), processor_count()};
  }
  return device.open(kGlobalBase)->state();
}

// The machine's memory and processors are real. The rest are an A100's, whose compute capability this has.
cudaDeviceProp properties_of(int ordinal) {
  const Found& found = the_driver().device(ordinal);
  const DeviceState state = state_of(found);
  cudaDeviceProp properties{.totalGlobalMem = state.total_bytes,
                            .totalConstMem = 64 << 10,
                            .memPitch = kMaxPitch,
                            .textureAlignment = kPitchAlignment,
                            .sharedMemPerBlock = kUsualSharedBytes,
                            .sharedMemPerBlockOptin = kMaxSharedBytes,
                            .sharedMemPerMultiprocessor = kMaxSharedBytes,
                            .major = __CNUAS_CAPABILITY / 10,
                            .minor = __CNUAS_CAPABILITY % 10,
                            .warpSize = kLanes,
                            .multiProcessorCount = static_cast<int>(state.processors),
                            .clockRate = 1'000'000,
                            .memoryClockRate = 1'215'000,
                            .memoryBusWidth = 5120,
                            .l2CacheSize = 40 << 20,
                            .maxThreadsPerBlock = kMaxThreadsPerBlock,
                            .maxThreadsPerMultiProcessor = 2048,
                            .maxBlocksPerMultiProcessor = 1,
                            .regsPerBlock = 64 << 10,
                            .regsPerMultiprocessor = 64 << 10,
                            .asyncEngineCount = 2,
                            .pciBusID = os::accelerator_bus(found.slot),
                            .pciDomainID = os::kPciDomain,
                            .deviceOverlap = 1,
                            .kernelExecTimeoutEnabled = the_driver().time_limit().count() != 0,
                            .canMapHostMemory = 1,
                            .concurrentKernels = 1,
                            .unifiedAddressing = 1,
                            .managedMemory = 1,
                            .concurrentManagedAccess = 1,
                            .cooperativeLaunch = 1,
                            .hostNativeAtomicSupported = 1,
                            .directManagedMemAccessFromHost = 1,
                            .canUseHostPointerForRegisteredMem = 1,
                            .memoryPoolsSupported = 1,
                            .hostRegisterSupported = 1,
                            .gpuDirectRDMASupported = found.back_end == "blade" || found.back_end == "pci"};
  std::ranges::copy(found.uuid, properties.uuid.bytes);
  std::copy(kMaxBlock.begin(), kMaxBlock.end(), properties.maxThreadsDim);
  std::copy(kMaxGrid.begin(), kMaxGrid.end(), properties.maxGridSize);
  found.name().copy(properties.name, sizeof properties.name - 1);
  return properties;
}

int device_with_bus_id(const char* id) {
  const std::optional<int> bus = os::bus_named(&out(id));
  for (int ordinal = 0; const Found& found : the_driver().devices()) {
    if (bus == os::accelerator_bus(found.slot)) return ordinal;
    ++ordinal;
  }
  refuse(cudaErrorInvalidDevice, fmt::format("no visible device has the bus id {}", id));
}

void check_context_flags(unsigned flags) {
  check_flags(flags, cudaDeviceMask);
  if (std::popcount(flags & cudaDeviceScheduleMask) > 1)
    refuse(cudaErrorInvalidValue, "give at most one of the cudaDeviceSchedule flags");
}

void set_context_flags(unsigned flags) {
  check_context_flags(flags);
  the_driver().open(Driver::current_context())->settings.flags =
      flags & (cudaDeviceScheduleMask | cudaDeviceLmemResizeToMax | cudaDeviceSyncMemops);
}

void write_bus_id(char* text, int room, int device) {
  const std::string id = os::pci_name(os::accelerator_bus(the_driver().device(device).slot));
  if (const int length = std::snprintf(&out(text), std::max(room, 0), "%s", id.c_str()); length >= room)
    refuse(cudaErrorInvalidValue, fmt::format("the id needs room for {} characters", length + 1));
}

void read_attribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaDeviceProp properties = properties_of(device);
#define CNUAS_CASE(name, drivers_name, number, property) \
  case name: out(value) = static_cast<int>(properties.property); return;
  switch (attribute) { CNUAS_CUDA_ATTRIBUTES(CNUAS_CASE) }
  refuse(cudaErrorInvalidValue, fmt::format("there is no attribute {}", static_cast<int>(attribute)));
}

void read_limit(size_t* value, cudaLimit limit) {
  const std::shared_ptr<Session> session = the_driver().session();
  switch (limit) {
    case cudaLimitStackSize: out(value) = session->settings.stack_bytes; return;
    case cudaLimitPrintfFifoSize: out(value) = session->settings.printed.bytes; return;
    case cudaLimitMallocHeapSize: out(value) = session->settings.heap.bytes; return;
  }
  refuse_limit(limit);
}

void set_limit(cudaLimit limit, size_t value) {
  const std::shared_ptr<Session> session = the_driver().session();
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
}

void synchronize_context() {
  const std::shared_ptr<Session> session = the_driver().session();
  refuse_if_any_captured(*session);
  session->finish(session->everything());
}

}  // namespace cnuas::gpu::driver
