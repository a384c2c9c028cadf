// Allocation, and questions and hints about memory.
#include <fmt/core.h>

#include "gpu/driver/memory.h"
#include "gpu/driver/sharing.h"
#include "gpu/runtime/boundary.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

Allocation find_managed(const void* pointer, size_t bytes) {
  Allocation found = the_driver().allocation_at(pointer);
  if (found.type != cudaMemoryTypeManaged) refuse(cudaErrorInvalidValue, "the memory is not managed");
  if (bytes == 0 || !found.holds(address_of(pointer), bytes)) {
    refuse(cudaErrorInvalidValue, fmt::format("{} bytes at offset {} are not a part of an allocation of {}",
                                              bytes, address_of(pointer) - found.address, found.bytes));
  }
  return found;
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return api([&] { allocate(pointer, bytes); });
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return api([&] { allocate_async(pointer, bytes, stream); });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return api([&] { allocate_pitched(pointer, pitch, width, height); });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  size_t rows = 0;
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) rows = SIZE_MAX;
  const cudaError_t error = api([&] { out(pointer) = {nullptr, 0, extent.width, extent.height}; });
  return error != cudaSuccess ? error : cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width, rows);
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return api([&] { allocate_managed(pointer, bytes, flags); });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return api([&] { allocate_pinned(pointer, bytes, flags); });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return cudaHostAlloc(pointer, bytes, 0); }

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return api([&] { register_host(pointer, bytes, flags); });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return api([&] { unregister_host(pointer); });
}

cudaError_t cudaFree(void* pointer) {
  return api([&] { free_device(pointer); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return api([&] { free_async(pointer, stream); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return api([&] { free_pinned(pointer); });
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return api([&] { find_pinned(on_device, on_host, flags); });
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return api([&] { measure_memory(free_bytes, total_bytes); });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api([&] { describe_pointer(attributes, pointer); });
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return api([&] { export_to_processes(out(handle).reserved, pointer); });
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
  return api([&] { out(pointer) = import_from_process(handle.reserved, flags); });
}

cudaError_t cudaIpcCloseMemHandle(void* pointer) {
  return api([&] { close_imported(pointer); });
}

// Managed memory never moves, since the host and the device reach the same pages. So these three only check.
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device, cudaStream_t stream) {
  return api([&] {
    the_driver().stream(stream);
    if (device != cudaCpuDeviceId) the_driver().device(device);
    find_managed(pointer, bytes);
  });
}

cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device) {
  return api([&] {
    the_driver().session();
    check_choice(advice, cudaMemAdviseSetReadMostly, cudaMemAdviseUnsetAccessedBy, "a cudaMemoryAdvise");
    if (advice == cudaMemAdviseSetPreferredLocation || advice >= cudaMemAdviseSetAccessedBy)
      check_choice(device, cudaCpuDeviceId, static_cast<int>(the_driver().devices().size()) - 1, "a device");
    find_managed(pointer, bytes);
  });
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t bytes, unsigned flags) {
  return api([&] {
    const Stream found = the_driver().stream(stream);
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost && flags != cudaMemAttachSingle)
      refuse(cudaErrorInvalidValue, "the flags must be one of cudaMemAttachGlobal, ...Host and ...Single");
    if (flags == cudaMemAttachSingle && found.is_legacy())
      refuse(cudaErrorInvalidValue, "memory cannot be attached to the legacy default stream alone");
    const Allocation whole = find_managed(pointer, 1);
    if (whole.address != address_of(pointer) || (bytes != 0 && bytes != whole.bytes))
      refuse(cudaErrorInvalidValue, "only a whole allocation can be attached");
  });
}
