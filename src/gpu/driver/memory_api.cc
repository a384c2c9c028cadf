// The driver API: memory, copies and memsets.
#include <fmt/core.h>

#include <cstring>

#include "gpu/driver/allocator.h"
#include "gpu/driver/api.h"
#include "gpu/driver/copies.h"
#include "gpu/driver/memory.h"
#include "gpu/driver/sharing.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::driver;

namespace {

void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// Stands for an address where a pointer is to be written, until the end of the statement.
class Result {
 public:
  explicit Result(CUdeviceptr* address) : address_(out(address)) {}
  Result(const Result&) = delete;
  ~Result() { address_ = address_of(pointer_); }
  operator void**() { return &pointer_; }

 private:
  CUdeviceptr& address_;
  void* pointer_ = nullptr;
};

// Libraries ask about any pointer to learn whose it is, so a refusal has no words.
Allocation allocation_with(CUdeviceptr address, cudaError_t refusal) {
  Allocation found = the_driver().allocation_at(pointer(address));
  if (found.bytes == 0 || is_being_freed(found)) refuse(refusal);
  return found;
}

void write_attribute(char* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const Allocation found = allocation_with(address, cudaErrorInvalidValue);
  const auto give = [&](auto answer) { std::memcpy(value, &answer, sizeof answer); };
  const int context = std::max(found.context, 0);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(address_of(handle_of(context)));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give(found.type == cudaMemoryTypeHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return found.type != cudaMemoryTypeDevice ? give(address) : refuse(cudaErrorInvalidValue);
    // Device addresses are never used again.
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(found.address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(int{found.type == cudaMemoryTypeManaged});
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(ordinal_of(context));
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return give(int{can_be_exported(found)});
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(found.bytes);
    default:
      refuse(cudaErrorNotSupported,
             fmt::format("the attribute {} is not supported", static_cast<int>(attribute)));
  }
}

template <typename Element>
void fill(CUdeviceptr to, Element value, size_t count, Asynchronous stream = std::nullopt) {
  const size_t bytes = std::min(count, SIZE_MAX / sizeof value) * sizeof value;
  fill_rows({pointer(to), bytes}, std::as_bytes(std::span(&value, 1)), {bytes, 1, 1}, stream);
}

}  // namespace

CUresult cuMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return in_context([&] { measure_memory(free_bytes, total_bytes); });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return in_context([&] {
    if (bytes == 0) refuse(cudaErrorInvalidValue, "the size must not be 0");
    allocate(Result(address), bytes);
  });
}

CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                         unsigned element_bytes) {
  return in_context([&] {
    if (element_bytes != 4 && element_bytes != 8 && element_bytes != 16)
      refuse(cudaErrorInvalidValue, "an element has 4, 8 or 16 bytes");
    allocate_pitched(Result(address), pitch, width, height);
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return in_context([&] { allocate_managed(Result(address), bytes, flags); });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return in_context([&] { allocate_async(Result(address), bytes, stream); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return once_started([&] { free_device(pointer(address)); });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return in_context([&] { free_async(pointer(address), stream); });
}

CUresult cuMemAllocHost(void** memory, size_t bytes) {
  return in_context([&] { allocate_pinned(memory, bytes, 0); });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  return in_context([&] { allocate_pinned(memory, bytes, flags); });
}

CUresult cuMemFreeHost(void* memory) {
  return in_context([&] { free_pinned(memory); });
}

CUresult cuMemHostRegister(void* memory, size_t bytes, unsigned flags) {
  return in_context([&] { register_host(memory, bytes, flags); });
}

CUresult cuMemHostUnregister(void* memory) {
  return in_context([&] { unregister_host(memory); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned flags) {
  return in_context([&] { find_pinned(Result(address), memory, flags); });
}

CUresult cuMemGetAddressRange(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  return in_context([&] {
    const Allocation found = allocation_with(address, cudaErrorSymbolNotFound);
    if (start != nullptr) *start = found.address;
    if (bytes != nullptr) *bytes = found.bytes;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return once_started([&] { write_attribute(&out(static_cast<char*>(value)), attribute, address); });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return in_context([&] { export_to_processes(out(handle).reserved, pointer(address)); });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return in_context([&] { out(address) = address_of(import_from_process(handle.reserved, flags)); });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return in_context([&] { close_imported(pointer(address)); });
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return in_context([&] { copy_bytes(pointer(to), pointer(from), bytes, cudaMemcpyDefault); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return in_context([&] { copy_bytes(pointer(to), from, bytes, cudaMemcpyHostToDevice); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return in_context([&] { copy_bytes(to, pointer(from), bytes, cudaMemcpyDeviceToHost); });
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return in_context([&] { copy_bytes(pointer(to), pointer(from), bytes, cudaMemcpyDeviceToDevice); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([&] { copy_bytes(pointer(to), pointer(from), bytes, cudaMemcpyDefault, stream); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return in_context([&] { copy_bytes(pointer(to), from, bytes, cudaMemcpyHostToDevice, stream); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([&] { copy_bytes(to, pointer(from), bytes, cudaMemcpyDeviceToHost, stream); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([&] { copy_bytes(pointer(to), pointer(from), bytes, cudaMemcpyDeviceToDevice, stream); });
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return in_context([&] { fill(to, value, count); });
}

CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t count) {
  return in_context([&] { fill(to, value, count); });
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return in_context([&] { fill(to, value, count); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return in_context([&] { fill(to, value, count, stream); });
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return in_context([&] { fill(to, value, count, stream); });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return in_context([&] { fill(to, value, count, stream); });
}
