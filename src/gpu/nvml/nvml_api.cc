// NVML: every accelerator of the blade, whichever of them CUDA_VISIBLE_DEVICES shows.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "gpu/driver/devices.h"
#include "gpu/include/nvml.h"
#include "os/pci_layout.h"

using namespace cnuas;
using namespace cnuas::gpu;

namespace {

[[noreturn]] void fail(nvmlReturn_t code) { throw code; }

std::atomic<int> users = 0;

template <typename T>
T& out(T* pointer) {
  if (pointer == nullptr) fail(NVML_ERROR_INVALID_ARGUMENT);
  return *pointer;
}

template <typename Body>
nvmlReturn_t attempt(Body body, nvmlReturn_t failure, const char* function) noexcept {
  try {
    body();
    return NVML_SUCCESS;
  } catch (nvmlReturn_t error) {
    return error;
  } catch (...) {
    driver::report_exception(function);
    return failure;
  }
}

template <typename Body>
nvmlReturn_t api(Body body, const char* function = __builtin_FUNCTION()) noexcept {
  return users > 0 ? attempt(body, NVML_ERROR_GPU_IS_LOST, function) : NVML_ERROR_UNINITIALIZED;
}

const std::vector<Found>& devices() { return driver::all_devices(); }

// A handle is a device's slot plus one.
const Found& find(nvmlDevice_t device) {
  const std::uintptr_t slot = reinterpret_cast<std::uintptr_t>(device) - 1;
  if (slot >= devices().size()) fail(NVML_ERROR_INVALID_ARGUMENT);
  return devices()[slot];
}

template <typename Test>
nvmlDevice_t handle_where(Test test, nvmlReturn_t refusal) {
  const auto found = std::ranges::find_if(devices(), test);
  if (found == devices().end()) throw refusal;
  return reinterpret_cast<nvmlDevice_t>(std::uintptr_t{1} + found->slot);
}

void give(const std::string& text, char* to, unsigned room) {
  if (text.size() >= room) fail(NVML_ERROR_INSUFFICIENT_SIZE);
  std::memcpy(&out(to), text.c_str(), text.size() + 1);
}

std::string uuid_text(const Found& device) {
  std::string text = "GPU";
  for (int index = 0; const char byte : device.uuid) {
    const bool starts_group = index == 0 || (index >= 4 && index <= 10 && index % 2 == 0);
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(byte));
    ++index;
  }
  return text;
}

Usage usage_of(nvmlDevice_t device) {
  if (!find(device).usage) fail(NVML_ERROR_NOT_SUPPORTED);
  return find(device).usage();
}

nvmlReturn_t lacking(nvmlDevice_t device) {
  return api([&] {
    find(device);
    fail(NVML_ERROR_NOT_SUPPORTED);
  });
}

}  // namespace

nvmlReturn_t nvmlInit() {
  return attempt([] { devices(), ++users; }, NVML_ERROR_DRIVER_NOT_LOADED, "nvmlInit");
}

// The flags only allow a start with devices that are broken or absent, which is always allowed here.
nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) { return nvmlInit(); }

nvmlReturn_t nvmlShutdown() {
  return api([] { --users; });
}

const char* nvmlErrorString(nvmlReturn_t error) {
#define CNUAS_CASE(name, value, words) \
  case name: return words;
  switch (error) { CNUAS_NVML_ERRORS(CNUAS_CASE) }
  return "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned room) {
  return api([&] { give(CNUAS_VERSION, version, room); });
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) {
  return api([&] { out(version) = CUDA_VERSION; });
}

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) {
  return api([&] { out(count) = static_cast<unsigned>(devices().size()); });
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  const auto has_it = [&](const Found& found) { return static_cast<unsigned>(found.slot) == index; };
  return api([&] { out(device) = handle_where(has_it, NVML_ERROR_INVALID_ARGUMENT); });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* id, nvmlDevice_t* device) {
  const auto has_it = [&](const Found& found) {
    return os::bus_named(&out(id)) == os::accelerator_bus(found.slot);
  };
  return api([&] { out(device) = handle_where(has_it, NVML_ERROR_NOT_FOUND); });
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  const auto has_it = [&](const Found& found) { return uuid_text(found) == &out(uuid); };
  return api([&] { out(device) = handle_where(has_it, NVML_ERROR_NOT_FOUND); });
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  return api([&] { out(index) = find(device).slot; });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned room) {
  return api([&] { give(find(device).name(), name, room); });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned room) {
  return api([&] { give(uuid_text(find(device)), uuid, room); });
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  return api([&] {
    const int bus = os::accelerator_bus(find(device).slot);
    out(pci) = {.domain = os::kPciDomain,
                .bus = static_cast<unsigned>(bus),
                .pciDeviceId = os::kAcceleratorPciId << 16 | os::kPciVendor};
    give(fmt::format("{:04X}:{:02X}:00.0", pci->domain, bus), pci->busIdLegacy, sizeof pci->busIdLegacy);
    give(fmt::format("{:08X}:{:02X}:00.0", pci->domain, bus), pci->busId, sizeof pci->busId);
  });
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  return api([&] {
    find(device);
    out(major) = __CNUAS_CAPABILITY / 10;
    out(minor) = __CNUAS_CAPABILITY % 10;
  });
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t peer, nvmlGpuP2PCapsIndex_t capability,
                                    nvmlGpuP2PStatus_t* status) {
  return api([&] {
    if (capability > NVML_P2P_CAPS_INDEX_PROP) fail(NVML_ERROR_INVALID_ARGUMENT);
    const bool has_it = find(device).has_peer_access() && find(peer).has_peer_access() &&
                        capability != NVML_P2P_CAPS_INDEX_NVLINK;
    out(status) = has_it ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return api([&] {
    const DeviceState state = driver::state_of(find(device));
    out(memory) = {state.total_bytes, state.free_bytes, state.total_bytes - state.free_bytes};
  });
}

// A kernel that is running is using the memory too.
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  return api([&] {
    const auto percent = static_cast<unsigned>(std::lround(usage_of(device).load * 100));
    out(rates) = {percent, percent};
  });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                  nvmlProcessInfo_t* processes) {
  constexpr unsigned kNoInstance = UINT32_MAX;
  return api([&] {
    const std::vector<Usage::Process> found = usage_of(device).processes;
    if (std::exchange(out(count), static_cast<unsigned>(found.size())) < found.size())
      fail(NVML_ERROR_INSUFFICIENT_SIZE);
    for (const Usage::Process& process : found)
      out(processes++) = {process.id, process.bytes, kNoInstance, kNoInstance};
  });
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned, nvmlEnableState_t*) {
  return lacking(device);
}
nvmlReturn_t nvmlDeviceGetNvLinkCapability(nvmlDevice_t device, unsigned, nvmlNvLinkCapability_t, unsigned*) {
  return lacking(device);
}
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t, unsigned*) {
  return lacking(device);
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned*) { return lacking(device); }
nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned*) { return lacking(device); }

// NCCL asks for these by their first names, under which they take the same arguments.
#undef nvmlInit
#undef nvmlDeviceGetCount
#undef nvmlDeviceGetHandleByIndex
#undef nvmlDeviceGetHandleByPciBusId
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that is declared
#define CNUAS_FIRST_NAME(name) \
  extern "C" __attribute__((visibility("default"), alias(#name "_v2"))) decltype(name##_v2) name;
// NOLINTEND(bugprone-macro-parentheses)
CNUAS_FIRST_NAME(nvmlInit)
CNUAS_FIRST_NAME(nvmlDeviceGetCount)
CNUAS_FIRST_NAME(nvmlDeviceGetHandleByIndex)
CNUAS_FIRST_NAME(nvmlDeviceGetHandleByPciBusId)
