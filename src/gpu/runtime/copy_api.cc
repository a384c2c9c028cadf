// Copies and memsets.
#include <fmt/core.h>

#include "gpu/runtime/registry.h"
#include "gpu/runtime/volumes.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

void check_owner(const void* pointer, int ordinal) {
  the_driver().device(ordinal);
  the_driver().session(ordinal);
  const Allocation found = the_driver().allocation_at(pointer);
  if (found.type == cudaMemoryTypeDevice && ordinal_of(found.context) != ordinal) {
    refuse(cudaErrorInvalidValue, fmt::format("{} is in the memory of device {}, not {}", pointer,
                                              ordinal_of(found.context), ordinal));
  }
}

void copy_peer(void* to, int to_device, const void* from, int from_device, size_t bytes,
               Asynchronous stream) {
  if (bytes == 0) return;
  check_owner(to, to_device);
  check_owner(from, from_device);
  copy_bytes(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

void copy_volume(const cudaMemcpy3DParms& job, Asynchronous stream) {
  copy_rows(target_of(job), source_of(job), job.extent, job.kind, stream);
}

void* inside_symbol(const void* variable, size_t offset, size_t bytes) {
  const Symbol symbol = find_symbol(variable);
  if (offset > symbol.bytes || bytes > symbol.bytes - offset) {
    refuse(cudaErrorInvalidValue,
           fmt::format("{} bytes at offset {} do not fit a symbol of {}", bytes, offset, symbol.bytes));
  }
  return reinterpret_cast<void*>(symbol.address + offset);
}

cudaMemcpyKind symbols_direction(cudaMemcpyKind kind, cudaMemcpyKind usual) {
  if (kind != usual && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
    refuse(cudaErrorInvalidMemcpyDirection, "the symbol is on the device, but the direction says the host");
  return kind;
}

void copy_to_symbol(const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind,
                    Asynchronous stream) {
  if (bytes == 0) return;
  void* to = inside_symbol(symbol, offset, bytes);
  copy_bytes(to, from, bytes, symbols_direction(kind, cudaMemcpyHostToDevice), stream);
}

void copy_from_symbol(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
                      Asynchronous stream) {
  if (bytes == 0) return;
  const void* from = inside_symbol(symbol, offset, bytes);
  copy_bytes(to, from, bytes, symbols_direction(kind, cudaMemcpyDeviceToHost), stream);
}

}  // namespace

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return api([&] { copy_bytes(to, from, bytes, kind); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api([&] { copy_bytes(to, from, bytes, kind, stream); });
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
  return api([&] { copy_rows({to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy_rows({to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, stream); });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return api([&] { copy_volume(out(copy), std::nullopt); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return api([&] { copy_volume(out(copy), stream); });
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return api([&] { fill_rows({to, bytes}, value, {bytes, 1, 1}); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return api([&] { fill_rows({to, bytes}, value, {bytes, 1, 1}, stream); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return api([&] { fill_rows({to, pitch}, value, {width, height, 1}); });
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return api([&] { fill_rows({to, pitch}, value, {width, height, 1}, stream); });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return api([&] { fill_rows(rows_at(to, {}), value, extent); });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return api([&] { out(pointer) = inside_symbol(symbol, 0, 0); });
}
cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return api([&] { out(bytes) = find_symbol(symbol).bytes; });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return api([&] { copy_to_symbol(symbol, from, bytes, offset, kind, std::nullopt); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return api([&] { copy_from_symbol(to, symbol, bytes, offset, kind, std::nullopt); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy_to_symbol(symbol, from, bytes, offset, kind, stream); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&] { copy_from_symbol(to, symbol, bytes, offset, kind, stream); });
}
