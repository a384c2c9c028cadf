// Allocation, and questions and hints about memory.
#include <fmt/core.h>
#include <sys/sysinfo.h>

#include <fstream>
#include <sstream>

#include "gpu/device/memory.h"
#include "gpu/runtime/allocator.h"
#include "gpu/runtime/copies.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

void allocate_host(void** pointer, size_t bytes, cudaMemoryType type) {
  out(pointer) = nullptr;
  const int ordinal = the_runtime().session()->ordinal();
  if (bytes == 0) return;
  struct sysinfo machine {};
  sysinfo(&machine);
  const std::shared_ptr<std::byte> memory =
      bytes / machine.mem_unit < machine.totalram ? map_memory(bytes, -1) : nullptr;
  if (!memory) refuse(cudaErrorMemoryAllocation);
  the_runtime().add({address_of(memory.get()), bytes, type, ordinal, memory});
  *pointer = memory.get();
}

// `fits` says whether the calling function is the one to free it.
Allocation find_to_free(void* pointer, const char* maker, bool (*fits)(const Allocation&)) {
  Allocation allocation = the_runtime().allocation_at(pointer);
  if (allocation.bytes == 0 || allocation.address != address_of(pointer) || allocation.is_variable ||
      !fits(allocation) || is_being_freed(allocation)) {
    refuse(cudaErrorInvalidValue,
           fmt::format("{} did not come from {}, or has been freed already", pointer, maker));
  }
  return allocation;
}

// Waits for the work that may be using it, except where CUDA leaves that to the program.
void release(const Allocation& allocation) {
  for (const auto& session : the_runtime().open_sessions()) {
    if (allocation.is_stream_ordered) break;
    if (allocation.type != cudaMemoryTypeDevice || session->ordinal() == allocation.ordinal)
      session->finish(session->everything());
  }
  the_runtime().remove(allocation);
}

void allocate(void** pointer, size_t bytes) {
  out(pointer) = nullptr;
  const std::shared_ptr<Session> session = the_runtime().session();
  if (bytes != 0) *pointer = allocate_on_device(*session, bytes);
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

Allocation find_managed(const void* pointer, size_t bytes) {
  Allocation found = the_runtime().allocation_at(pointer);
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
  return api([&] {
    out(pointer) = nullptr;
    const Stream found = the_runtime().stream(stream);
    if (bytes != 0) *pointer = allocate_in_stream(found, bytes);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return api([&] {
    size_t bytes = 0;
    out(pitch) = height != 0 ? round_up(width, kPitchAlignment) : 0;
    if ((height != 0 && *pitch < width) || __builtin_mul_overflow(*pitch, height, &bytes))
      refuse(cudaErrorInvalidValue, "the size does not fit in 64 bits");
    allocate(pointer, bytes);
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  size_t rows = 0;
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) rows = SIZE_MAX;
  const cudaError_t error = api([&] { out(pointer) = {nullptr, 0, extent.width, extent.height}; });
  return error != cudaSuccess ? error : cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width, rows);
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return api([&] {
    if (bytes == 0) refuse(cudaErrorInvalidValue, "the size must not be 0");
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
      refuse(cudaErrorInvalidValue, "the flags must be cudaMemAttachGlobal or cudaMemAttachHost");
    allocate_host(pointer, bytes, cudaMemoryTypeManaged);
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return api([&] {
    if (bytes != 0)
      check_flags(flags, cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined);
    allocate_host(pointer, bytes, cudaMemoryTypeHost);
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return cudaHostAlloc(pointer, bytes, 0); }

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return api([&] {
    const int ordinal = the_runtime().session()->ordinal();
    check_flags(flags, cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterReadOnly);
    if ((flags & cudaHostRegisterReadOnly) != 0)
      refuse(cudaErrorNotSupported, "the device cannot register memory for reading alone");
    if (pointer == nullptr || bytes == 0) refuse(cudaErrorInvalidValue, "there is nothing to register");
    if (!is_writable(address_of(pointer), bytes))
      refuse(cudaErrorInvalidValue,
             fmt::format("the {} bytes at {} are not all writable host memory", bytes, pointer));
    if (const Allocation old = the_runtime().allocation_at(pointer, bytes); old.bytes != 0) {
      refuse(is_registered(old) ? cudaErrorHostMemoryAlreadyRegistered : cudaErrorInvalidValue,
             fmt::format("the device already has the {} bytes at {:#x}", old.bytes, old.address));
    }
    the_runtime().add({address_of(pointer), bytes, cudaMemoryTypeHost, ordinal});
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return api([&] {
    the_runtime().session();
    if (pointer != nullptr && the_runtime().allocation_at(pointer).bytes == 0)
      refuse(cudaErrorHostMemoryNotRegistered);
    release(find_to_free(pointer, "cudaHostRegister", is_registered));
  });
}

cudaError_t cudaFree(void* pointer) {
  const auto fits = [](const Allocation& found) { return found.type != cudaMemoryTypeHost; };
  return api([&] {
    the_runtime().session();
    if (pointer != nullptr) release(find_to_free(pointer, "cudaMalloc or cudaMallocManaged", fits));
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  const auto fits = [](const Allocation& found) { return found.type == cudaMemoryTypeDevice; };
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    if (const Allocation named = the_runtime().allocation_at(pointer);
        named.type == cudaMemoryTypeManaged && named.address == address_of(pointer))
      refuse(cudaErrorNotSupported, "managed memory is freed by cudaFree");
    if (pointer != nullptr)
      free_in_stream(found, find_to_free(pointer, "cudaMallocAsync or cudaMalloc", fits));
  });
}

cudaError_t cudaFreeHost(void* pointer) {
  const auto fits = [](const Allocation& found) {
    return found.type == cudaMemoryTypeHost && found.host_memory;
  };
  return api([&] {
    the_runtime().session();
    if (pointer != nullptr) release(find_to_free(pointer, "cudaMallocHost or cudaHostAlloc", fits));
  });
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return api([&] {
    the_runtime().session();
    check_flags(flags, 0);
    if (the_runtime().allocation_at(on_host).type != cudaMemoryTypeHost)
      refuse(cudaErrorInvalidValue, "the memory is not pinned");
    out(on_device) = on_host;
  });
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return api([&] {
    const DeviceState state = the_runtime().session()->device().state();
    if (free_bytes != nullptr) *free_bytes = state.free_bytes;
    if (total_bytes != nullptr) *total_bytes = state.total_bytes;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api([&] {
    the_runtime().devices();
    const Allocation found = the_runtime().allocation_at(pointer);
    void* same = const_cast<void*>(pointer);
    if (found.bytes == 0 || is_being_freed(found)) {
      out(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same};
    } else {
      out(attributes) = {found.type, std::max(found.ordinal, 0), same,
                         found.type != cudaMemoryTypeDevice ? same : nullptr};
    }
  });
}

// Managed memory never moves, since the host and the device reach the same pages. So these three only check.
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device, cudaStream_t stream) {
  return api([&] {
    the_runtime().stream(stream);
    if (device != cudaCpuDeviceId) the_runtime().device(device);
    find_managed(pointer, bytes);
  });
}

cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device) {
  return api([&] {
    the_runtime().session();
    check_choice(advice, cudaMemAdviseSetReadMostly, cudaMemAdviseUnsetAccessedBy, "a cudaMemoryAdvise");
    if (advice == cudaMemAdviseSetPreferredLocation || advice >= cudaMemAdviseSetAccessedBy)
      check_choice(device, cudaCpuDeviceId, static_cast<int>(the_runtime().devices().size()) - 1, "a device");
    find_managed(pointer, bytes);
  });
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t bytes, unsigned flags) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost && flags != cudaMemAttachSingle)
      refuse(cudaErrorInvalidValue, "the flags must be one of cudaMemAttachGlobal, ...Host and ...Single");
    if (flags == cudaMemAttachSingle && found.is_legacy())
      refuse(cudaErrorInvalidValue, "memory cannot be attached to the legacy default stream alone");
    const Allocation whole = find_managed(pointer, 1);
    if (whole.address != address_of(pointer) || (bytes != 0 && bytes != whole.bytes))
      refuse(cudaErrorInvalidValue, "only a whole allocation can be attached");
  });
}
