#include "gpu/driver/memory.h"

#include <fmt/core.h>
#include <sys/sysinfo.h>

#include <fstream>
#include <sstream>

#include "gpu/device/memory.h"
#include "gpu/driver/allocator.h"
#include "gpu/driver/capture.h"
#include "gpu/driver/copies.h"

namespace cnuas::gpu::driver {
namespace {

void allocate_host(void** pointer, size_t bytes, cudaMemoryType type) {
  out(pointer) = nullptr;
  const int context = the_driver().session()->context();
  refuse_if_unsafe_in_capture();
  if (bytes == 0) return;
  struct sysinfo machine {};
  sysinfo(&machine);
  const std::shared_ptr<std::byte> memory =
      bytes / machine.mem_unit < machine.totalram ? map_memory(bytes, -1) : nullptr;
  if (!memory) refuse(cudaErrorMemoryAllocation);
  the_driver().add({address_of(memory.get()), bytes, type, context, memory});
  *pointer = memory.get();
}

// `fits` says whether the calling function is the one to free it.
Allocation find_to_free(void* pointer, const char* maker, bool (*fits)(const Allocation&)) {
  Allocation allocation = the_driver().allocation_at(pointer);
  if (allocation.bytes == 0 || allocation.address != address_of(pointer) || allocation.is_variable ||
      allocation.is_imported || !fits(allocation) || is_being_freed(allocation)) {
    refuse(cudaErrorInvalidValue,
           fmt::format("{} did not come from {}, or has been freed already", pointer, maker));
  }
  return allocation;
}

void refuse_memory_nodes(const Stream& stream) {
  refuse_if_captured(stream, "a graph that allocates or frees memory is not supported");
}

bool is_registered(const Allocation& found) { return found.type == cudaMemoryTypeHost && !found.host_memory; }

bool is_writable(std::uint64_t start, std::uint64_t bytes) {
  std::ifstream maps("/proc/self/maps");
  std::uint64_t next = start;
  for (std::string line; next - start < bytes && std::getline(maps, line);) {
    std::istringstream words(line);
    words.imbue(std::locale::classic());
    std::uint64_t first = 0, end = 0;
    std::string rights;
    (words >> std::hex >> first).ignore() >> end >> rights;
    if (first <= next && next < end && rights.starts_with("rw")) next = end;
  }
  return next - start >= bytes;
}

}  // namespace

void release(const Allocation& allocation) {
  refuse_if_unsafe_in_capture();
  if (allocation.pool) allocation.pool->used -= allocation.bytes;
  for (const auto& session : the_driver().open_sessions()) {
    if (allocation.pool) break;
    if (allocation.type != cudaMemoryTypeDevice || session->context() == allocation.context)
      session->finish(session->everything());
  }
  the_driver().remove(allocation);
}

void allocate(void** pointer, size_t bytes) {
  out(pointer) = nullptr;
  const std::shared_ptr<Session> session = the_driver().session();
  refuse_if_unsafe_in_capture();
  if (bytes != 0) *pointer = allocate_on_device(*session, bytes);
}

void allocate_async(void** pointer, size_t bytes, cudaStream_t stream, const std::shared_ptr<Pool>& pool) {
  out(pointer) = nullptr;
  const Stream found = the_driver().stream(stream);
  refuse_memory_nodes(found);
  if (bytes != 0)
    *pointer = allocate_in_stream(found, bytes, pool ? pool : default_pool(found.session->ordinal()));
}

void allocate_pitched(void** pointer, size_t* pitch, size_t width, size_t height) {
  size_t bytes = 0;
  out(pitch) = height != 0 ? round_up(width, kPitchAlignment) : 0;
  if ((height != 0 && *pitch < width) || __builtin_mul_overflow(*pitch, height, &bytes))
    refuse(cudaErrorInvalidValue, "the size does not fit in 64 bits");
  allocate(pointer, bytes);
}

void allocate_managed(void** pointer, size_t bytes, unsigned flags) {
  if (bytes == 0) refuse(cudaErrorInvalidValue, "the size must not be 0");
  if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
    refuse(cudaErrorInvalidValue, "the flags must be cudaMemAttachGlobal or cudaMemAttachHost");
  allocate_host(pointer, bytes, cudaMemoryTypeManaged);
}

void allocate_pinned(void** pointer, size_t bytes, unsigned flags) {
  if (bytes != 0)
    check_flags(flags, cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined);
  allocate_host(pointer, bytes, cudaMemoryTypeHost);
}

void register_host(void* pointer, size_t bytes, unsigned flags) {
  const int context = the_driver().session()->context();
  check_flags(flags, cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterReadOnly);
  if ((flags & cudaHostRegisterReadOnly) != 0)
    refuse(cudaErrorNotSupported, "the device cannot register memory for reading alone");
  if (pointer == nullptr || bytes == 0) refuse(cudaErrorInvalidValue, "there is nothing to register");
  if (!is_writable(address_of(pointer), bytes))
    refuse(cudaErrorInvalidValue,
           fmt::format("the {} bytes at {} are not all writable host memory", bytes, pointer));
  if (const Allocation old = the_driver().allocation_at(pointer, bytes); old.bytes != 0) {
    refuse(is_registered(old) ? cudaErrorHostMemoryAlreadyRegistered : cudaErrorInvalidValue,
           fmt::format("the device already has the {} bytes at {:#x}", old.bytes, old.address));
  }
  the_driver().add({address_of(pointer), bytes, cudaMemoryTypeHost, context});
}

void unregister_host(void* pointer) {
  the_driver().session();
  if (pointer != nullptr && the_driver().allocation_at(pointer).bytes == 0)
    refuse(cudaErrorHostMemoryNotRegistered);
  release(find_to_free(pointer, "cudaHostRegister", is_registered));
}

void free_device(void* pointer) {
  const auto fits = [](const Allocation& found) { return found.type != cudaMemoryTypeHost; };
  the_driver().session();
  if (pointer != nullptr) release(find_to_free(pointer, "cudaMalloc or cudaMallocManaged", fits));
}

void free_async(void* pointer, cudaStream_t stream) {
  const auto fits = [](const Allocation& found) { return found.type == cudaMemoryTypeDevice; };
  const Stream found = the_driver().stream(stream);
  refuse_memory_nodes(found);
  if (const Allocation named = the_driver().allocation_at(pointer);
      named.type == cudaMemoryTypeManaged && named.address == address_of(pointer))
    refuse(cudaErrorNotSupported, "managed memory is freed by cudaFree");
  if (pointer != nullptr) free_in_stream(found, find_to_free(pointer, "cudaMallocAsync or cudaMalloc", fits));
}

void free_pinned(void* pointer) {
  const auto fits = [](const Allocation& found) {
    return found.type == cudaMemoryTypeHost && found.host_memory;
  };
  the_driver().session();
  if (pointer != nullptr) release(find_to_free(pointer, "cudaMallocHost or cudaHostAlloc", fits));
}

void find_pinned(void** on_device, void* on_host, unsigned flags) {
  the_driver().session();
  check_flags(flags, 0);
  if (the_driver().allocation_at(on_host).type != cudaMemoryTypeHost)
    refuse(cudaErrorInvalidValue, "the memory is not pinned");
  out(on_device) = on_host;
}

void measure_memory(size_t* free_bytes, size_t* total_bytes) {
  const DeviceState state = the_driver().session()->device().state();
  if (free_bytes != nullptr) *free_bytes = state.free_bytes;
  if (total_bytes != nullptr) *total_bytes = state.total_bytes;
}

void describe_pointer(cudaPointerAttributes* attributes, const void* pointer) {
  the_driver().devices();
  const Allocation found = the_driver().allocation_at(pointer);
  void* same = const_cast<void*>(pointer);
  if (found.bytes == 0 || is_being_freed(found)) {
    out(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same};
  } else {
    out(attributes) = {found.type, ordinal_of(std::max(found.context, 0)), same,
                       found.type != cudaMemoryTypeDevice ? same : nullptr};
  }
}

}  // namespace cnuas::gpu::driver
