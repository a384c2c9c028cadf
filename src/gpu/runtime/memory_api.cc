// Allocation, copies and memsets.
#include <fmt/core.h>
#include <sys/sysinfo.h>

#include <cstring>

#include "gpu/device/memory.h"
#include "gpu/runtime/peers.h"
#include "gpu/runtime/runtime.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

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

// Waits for the work that may be using it. `fits` says whether the calling function is the one to free it.
void release(void* pointer, const char* maker, bool (*fits)(const Allocation&),
             cudaError_t refusal = cudaErrorInvalidValue) {
  the_runtime().session();
  if (pointer == nullptr) return;
  const Allocation allocation = the_runtime().allocation_at(pointer);
  if (allocation.address != address_of(pointer) || allocation.is_variable || !fits(allocation)) {
    refuse(refusal, fmt::format("{} did not come from {}, or has been freed already", pointer, maker));
  }
  for (const auto& session : the_runtime().open_sessions()) {
    if (allocation.type != cudaMemoryTypeDevice || session->ordinal() == allocation.ordinal)
      session->finish(session->everything());
  }
  the_runtime().remove(allocation);
}

// One end of a copy: `height` rows of `width` bytes, `pitch` apart.
struct End {
  End(const void* pointer, size_t row_pitch, size_t width, size_t height, bool said_device, const char* role)
      : address(address_of(pointer)), pitch(row_pitch), allocation(the_runtime().allocation_at(pointer)) {
    if (width > pitch)
      refuse(cudaErrorInvalidPitchValue, fmt::format("the {}'s pitch is less than the width", role));
    const __uint128_t bytes = __uint128_t{height - 1} * pitch + width;
    if (allocation.type == cudaMemoryTypeDevice) session = the_runtime().session(allocation.ordinal);
    if (!is_pageable() && bytes > allocation.bytes - (address - allocation.address)) {
      refuse(cudaErrorInvalidValue,
             fmt::format("the {} needs {} bytes at offset {} of an allocation that has {}", role, bytes,
                         address - allocation.address, allocation.bytes));
    }
    if (is_pageable() && (said_device || pointer == nullptr || address >= kGlobalBase)) {
      refuse(cudaErrorInvalidValue, fmt::format("the {}, {}, is not in device memory{}", role, pointer,
                                                address >= kGlobalBase ? " that is still allocated" : ""));
    }
  }

  bool is_pageable() const { return allocation.type == cudaMemoryTypeUnregistered; }
  std::span<std::byte> on_host(std::uint64_t offset, std::uint64_t bytes) const {
    return {reinterpret_cast<std::byte*>(address + offset), bytes};
  }

  std::uint64_t address;
  std::uint64_t pitch;
  Allocation allocation;
  std::shared_ptr<Session> session;  // null for host memory
};

void copy_row(const End& to, const End& from, std::uint64_t row, std::uint64_t bytes,
              std::optional<PeerCopier>& peers) {
  const std::uint64_t target = row * to.pitch, source = row * from.pitch;
  if (!to.session && !from.session) {
    std::memmove(to.on_host(target, bytes).data(), from.on_host(source, bytes).data(), bytes);
  } else if (!from.session) {
    to.session->device().write(to.address + target, from.on_host(source, bytes));
  } else if (!to.session) {
    from.session->device().read(to.on_host(target, bytes), from.address + source);
  } else if (to.session == from.session) {
    to.session->device().copy(to.address + target, from.address + source, bytes);
  } else {
    if (!peers) peers.emplace(to.session->device(), from.session->device());
    peers->copy(to.address + target, from.address + source, bytes);
  }
}

// With no stream the work is synchronous. So it is with pageable memory, which the caller may reuse at once.
void run(std::optional<cudaStream_t> handle, bool pageable, const std::function<void()>& work) {
  const Stream stream = the_runtime().stream(handle.value_or(nullptr));
  const Mark done = stream.session->submit(stream, work);
  if (!handle || pageable) stream.session->finish({done});
}

void copy(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
          cudaMemcpyKind kind, std::optional<cudaStream_t> stream = std::nullopt) {
  the_runtime().session();
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) refuse(cudaErrorInvalidMemcpyDirection);
  if (width == 0 || height == 0) return;
  const End target(to, to_pitch, width, height,
                   kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice, "destination");
  const End source(from, from_pitch, width, height,
                   kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice, "source");
  run(stream, target.is_pageable() || source.is_pageable(), [=] {
    std::optional<PeerCopier> peers;
    for (size_t row = 0; row < height; ++row) copy_row(target, source, row, width, peers);
  });
}

void copy_peer(void* to, int to_device, const void* from, int from_device, size_t bytes,
               std::optional<cudaStream_t> stream) {
  for (const int ordinal : {to_device, from_device}) {
    const std::shared_ptr<Session> session = the_runtime().session(ordinal);
    // The synchronous copy takes its turn on both devices.
    if (!stream) session->finish(session->before(session->default_stream()));
  }
  copy(to, bytes, from, bytes, bytes, 1, cudaMemcpyDeviceToDevice, stream);
}

void fill(void* to, size_t pitch, int value, size_t width, size_t height,
          std::optional<cudaStream_t> stream = std::nullopt) {
  the_runtime().session();
  if (width == 0 || height == 0) return;
  const End target(to, pitch, width, height, true, "destination");
  run(stream, false, [=] {
    for (size_t row = 0; row < height; ++row) {
      if (target.session) {
        target.session->device().fill(target.address + row * pitch, static_cast<std::byte>(value), width);
      } else {
        std::memset(target.on_host(row * pitch, width).data(), value, width);
      }
    }
  });
}

std::byte* corner(const cudaPitchedPtr& volume, const cudaPos& position, size_t slice) {
  return static_cast<std::byte*>(volume.ptr) +
         ((position.z + slice) * volume.ysize + position.y) * volume.pitch + position.x;
}

void copy_volume(const cudaMemcpy3DParms& job, std::optional<cudaStream_t> stream = std::nullopt) {
  if (job.srcArray != nullptr || job.dstArray != nullptr)
    refuse(cudaErrorNotSupported, "there are no CUDA arrays");
  for (size_t slice = 0; slice < job.extent.depth; ++slice) {
    copy(corner(job.dstPtr, job.dstPos, slice), job.dstPtr.pitch, corner(job.srcPtr, job.srcPos, slice),
         job.srcPtr.pitch, job.extent.width, job.extent.height, job.kind, stream);
  }
}

void* inside_symbol(const void* variable, size_t offset, size_t bytes) {
  const Symbol symbol = find_symbol(variable);
  if (offset > symbol.bytes || bytes > symbol.bytes - offset) {
    refuse(cudaErrorInvalidValue,
           fmt::format("{} bytes at offset {} do not fit a symbol of {}", bytes, offset, symbol.bytes));
  }
  return reinterpret_cast<void*>(symbol.address + offset);
}

void allocate(void** pointer, size_t bytes) {
  out(pointer) = nullptr;
  const std::shared_ptr<Session> session = the_runtime().session();
  if (bytes == 0) return;
  const std::uint64_t address = session->device().allocate(bytes);
  the_runtime().add({address, bytes, cudaMemoryTypeDevice, session->ordinal()});
  *pointer = reinterpret_cast<void*>(address);
}

void check_managed(const void* pointer) {
  if (the_runtime().allocation_at(pointer).type != cudaMemoryTypeManaged)
    refuse(cudaErrorInvalidValue, "the memory is not managed");
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return api([&] { allocate(pointer, bytes); });
}
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t) { return cudaMalloc(pointer, bytes); }

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return api([&] {
    size_t bytes = 0;
    out(pitch) = round_up(width, kAllocationAlignment);
    if (*pitch < width || __builtin_mul_overflow(*pitch, height, &bytes)) refuse(cudaErrorMemoryAllocation);
    allocate(pointer, bytes);
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  size_t rows = 0;
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) rows = SIZE_MAX;
  const cudaError_t error = api([&] { out(pointer) = {nullptr, 0, extent.width, extent.height}; });
  return error != cudaSuccess ? error : cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width, rows);
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned) {
  return api([&] { allocate_host(pointer, bytes, cudaMemoryTypeManaged); });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) {
  return api([&] { allocate_host(pointer, bytes, cudaMemoryTypeHost); });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return cudaHostAlloc(pointer, bytes, 0); }

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned) {
  return api([&] {
    if (pointer == nullptr || bytes == 0) refuse(cudaErrorInvalidValue, "there is nothing to register");
    if (the_runtime().allocation_at(pointer).bytes != 0) refuse(cudaErrorHostMemoryAlreadyRegistered);
    the_runtime().add({address_of(pointer), bytes, cudaMemoryTypeHost, the_runtime().session()->ordinal()});
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  const auto fits = [](const Allocation& found) {
    return found.type == cudaMemoryTypeHost && !found.host_memory;
  };
  return api([&] { release(pointer, "cudaHostRegister", fits, cudaErrorHostMemoryNotRegistered); });
}

cudaError_t cudaFree(void* pointer) {
  const auto fits = [](const Allocation& found) { return found.type != cudaMemoryTypeHost; };
  return api([&] { release(pointer, "cudaMalloc or cudaMallocManaged", fits); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t) { return cudaFree(pointer); }

cudaError_t cudaFreeHost(void* pointer) {
  const auto fits = [](const Allocation& found) {
    return found.type == cudaMemoryTypeHost && found.host_memory;
  };
  return api([&] { release(pointer, "cudaMallocHost or cudaHostAlloc", fits); });
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned) {
  return api([&] {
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
    const Allocation found = the_runtime().allocation_at(pointer);
    void* same = const_cast<void*>(pointer);
    out(attributes) = {found.type, std::max(found.ordinal, 0), found.bytes != 0 ? same : nullptr,
                       found.type != cudaMemoryTypeDevice ? same : nullptr};
  });
}

// Managed memory never moves: the host and the device reach the same pages.
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t, int, cudaStream_t) {
  return api([&] { check_managed(pointer); });
}
cudaError_t cudaMemAdvise(const void* pointer, size_t, cudaMemoryAdvise, int) {
  return api([&] { check_managed(pointer); });
}
cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void* pointer, size_t, unsigned) {
  return api([&] { check_managed(pointer); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return api([&] { copy(to, bytes, from, bytes, bytes, 1, kind); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api([&] { copy(to, bytes, from, bytes, bytes, 1, kind, stream); });
}

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t bytes) {
  return api([&] { copy_peer(to, to_device, from, from_device, bytes, std::nullopt); });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t bytes,
                                cudaStream_t stream) {
  return api([&] { copy_peer(to, to_device, from, from_device, bytes, stream); });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return api([&] { copy(to, to_pitch, from, from_pitch, width, height, kind); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy(to, to_pitch, from, from_pitch, width, height, kind, stream); });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return api([&] { copy_volume(out(copy)); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return api([&] { copy_volume(out(copy), stream); });
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return api([&] { fill(to, bytes, value, bytes, 1); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return api([&] { fill(to, bytes, value, bytes, 1, stream); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return api([&] { fill(to, pitch, value, width, height); });
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return api([&] { fill(to, pitch, value, width, height, stream); });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return api([&] {
    for (size_t slice = 0; slice < extent.depth; ++slice)
      fill(corner(to, {}, slice), to.pitch, value, extent.width, extent.height);
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return api([&] { out(pointer) = inside_symbol(symbol, 0, 0); });
}
cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return api([&] { out(bytes) = find_symbol(symbol).bytes; });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return api([&] { copy(inside_symbol(symbol, offset, bytes), bytes, from, bytes, bytes, 1, kind); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return api([&] { copy(to, bytes, inside_symbol(symbol, offset, bytes), bytes, bytes, 1, kind); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy(inside_symbol(symbol, offset, bytes), bytes, from, bytes, bytes, 1, kind, stream); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy(to, bytes, inside_symbol(symbol, offset, bytes), bytes, bytes, 1, kind, stream); });
}
