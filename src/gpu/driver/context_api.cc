// The driver API: devices and contexts.
#include <fmt/core.h>

#include <algorithm>

#include "gpu/driver/api.h"
#include "gpu/driver/devices.h"
#include "gpu/driver/sharing.h"
#include "gpu/driver/streams.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::driver;

namespace {

std::array<std::atomic<int>, kMaxDevices> primary_users{};

const char* name_of(CUresult error) {
#define CNUAS_CASE(name, value) \
  case name: return #name;
  switch (error) { CNUAS_DRIVER_ERRORS(CNUAS_CASE) }
  return nullptr;
}

int checked(CUdevice device) {
  the_driver().device(device);
  return device;
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  const Found& found = the_driver().device(device);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED: return 0;
    case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR: return 1;
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED: return found.back_end == "pci";
    default: break;
  }
  int value = 0;
  read_attribute(&value, static_cast<cudaDeviceAttr>(attribute), device);
  return value;
}

void release_primary(int ordinal) {
  const int users = primary_users[ordinal]--;
  if (users <= 0) {
    ++primary_users[ordinal];
    refuse(cudaErrorDeviceUninitialized, "the primary context is released more often than it was retained");
  }
  // The runtime is a user too, and never lets go.
  if (users == 1 && !Driver::has_runtime()) the_driver().reset(ordinal);
}

void create_context(CUcontext& handle, unsigned flags, CUdevice device) {
  check_context_flags(flags);
  Driver::contexts().push(the_driver().create_context(device));
  set_context_flags(flags);
  handle = handle_of(Driver::current_context());
}

void destroy_context(int context) {
  if (context == ordinal_of(context))
    refuse(cudaErrorDeviceUninitialized, "a primary context is ended by cuDevicePrimaryCtxRelease");
  the_driver().reset(context);
  if (Driver::contexts().top() == context) Driver::contexts().pop();
}

}  // namespace

CUresult cuInit(unsigned flags) {
  return call([&] {
    check_flags(flags, 0);
    the_driver().devices();
  });
}

CUresult cuDriverGetVersion(int* version) {
  return call([&] { out(version) = CUDA_VERSION; });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  return call([&] {
    out(name) = name_of(error);
    if (*name == nullptr) refuse(cudaErrorInvalidValue);
  });
}

CUresult cuGetErrorString(CUresult error, const char** words) {
  return call([&] {
    out(words) = name_of(error) != nullptr ? text_of(static_cast<cudaError_t>(error)).words : nullptr;
    if (*words == nullptr) refuse(cudaErrorInvalidValue);
  });
}

CUresult cuDeviceGetCount(int* count) {
  return once_started([&] { out(count) = static_cast<int>(the_driver().devices().size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return once_started([&] { out(device) = checked(ordinal); });
}

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  return once_started([&] {
    check_choice(room, 1, INT32_MAX, "the room for the name");
    std::snprintf(&out(name), room, "%s", the_driver().device(device).name().c_str());
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return once_started([&] { std::ranges::copy(the_driver().device(device).uuid, out(uuid).bytes); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return once_started([&] { out(bytes) = properties_of(device).totalGlobalMem; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return once_started([&] { out(value) = attribute_of(device, attribute); });
}

CUresult cuDeviceGetPCIBusId(char* text, int room, CUdevice device) {
  return once_started([&] { write_bus_id(text, room, device); });
}

CUresult cuDeviceGetByPCIBusId(CUdevice* device, const char* id) {
  return once_started([&] { out(device) = device_with_bus_id(id); });
}

CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice device, CUdevice peer) {
  return once_started([&] { out(can_access) = can_access_peer(device, peer); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return once_started([&] {
    out(context) = handle_of(the_driver().open(checked(device))->context());
    ++primary_users[device];
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return once_started([&] { release_primary(checked(device)); });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return once_started([&] { the_driver().reset(checked(device)); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  return once_started([&] {
    out(is_active) = the_driver().is_open(checked(device));
    out(flags) = *is_active != 0 ? the_driver().open(device)->settings.flags.load() : 0;
  });
}

CUresult cuCtxCreate(CUcontext* context, unsigned flags, CUdevice device) {
  return once_started([&] { create_context(out(context), flags, device); });
}

CUresult cuCtxCreate_v3(CUcontext* context, CUexecAffinityParam* affinities, int count, unsigned flags,
                        CUdevice device) {
  return once_started([&] {
    if (affinities != nullptr && count != 0) refuse(cudaErrorUnsupportedExecAffinity);
    create_context(out(context), flags, device);
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return once_started([&] { destroy_context(context_of(context)); });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return once_started([&] { out(context) = handle_of(Driver::contexts().top()); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return once_started([&] {
    context != nullptr ? Driver::contexts().replace_top(context_of(context)) : Driver::contexts().pop();
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return once_started([&] { Driver::contexts().push(context_of(context)); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return in_context([&] {
    if (context != nullptr) *context = handle_of(Driver::contexts().top());
    Driver::contexts().pop();
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return in_context([&] { out(device) = the_driver().open(Driver::current_context())->ordinal(); });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return in_context([&] { out(flags) = the_driver().session()->settings.flags; });
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  return in_context([&] { read_limit(value, static_cast<cudaLimit>(limit)); });
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return in_context([&] { set_limit(static_cast<cudaLimit>(limit), value); });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return in_context([&] { priority_range(least, greatest); });
}

CUresult cuCtxSynchronize() {
  return in_context([&] { synchronize_context(); });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return in_context([&] { enable_peer_access(context_of(peer), flags); });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return in_context([&] { disable_peer_access(context_of(peer)); });
}
