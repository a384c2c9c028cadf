// Launches, and questions about kernels.
#include <fmt/core.h>

#include <cstring>

#include "gpu/runtime/registry.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

struct Kernel {
  std::uint32_t module;
  const KernelInfo& info;
};

Kernel find_kernel(Session& session, const void* stub) {
  const Registry::Entry entry =
      Registry::instance().find(stub, cudaErrorInvalidDeviceFunction, "that is not a __global__ function");
  const ModuleInfo& module = session.module(*entry.file->image);
  const KernelInfo* found = entry.in(module.kernels);
  if (found == nullptr)
    refuse(cudaErrorInvalidDeviceFunction, demangled(entry.name) + " was not compiled for the device");
  return {module.id, *found};
}

const KernelInfo& info_of(const void* stub) { return find_kernel(*the_runtime().session(), stub).info; }

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

// A stack, since working out a launch's arguments may launch another kernel.
thread_local std::vector<Configuration> configurations;

void launch(const void* kernel, const Configuration& configuration, void** arguments, bool cooperative) {
  const auto& [grid, block, shared_bytes, stream] = configuration;
  const Stream queue = the_runtime().stream(stream);
  Session* session = queue.session.get();
  const Kernel found = find_kernel(*session, kernel);
  const KernelCall call{.module = found.module,
                        .kernel = found.info.index,
                        .shape = {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes},
                        .time_limit = the_runtime().time_limit(),
                        .heap_bytes = session->heap_bytes};
  check_shape(call.shape, found.info.shared_bytes, found.info.max_threads);
  if (const std::uint64_t blocks = std::uint64_t{grid.x} * grid.y * grid.z;
      cooperative && blocks > session->device().state().processors) {
    refuse(cudaErrorCooperativeLaunchTooLarge,
           fmt::format("{} blocks cannot run at once; launch at most multiProcessorCount, which is {}",
                       blocks, session->device().state().processors));
  }
  std::vector<std::byte> packed(found.info.parameter_bytes);
  void** next = arguments;
  for (const Slot& slot : found.info.parameters) {
    std::memcpy(packed.data() + slot.offset, out(next), slot.bytes);
    ++next;
  }
  session->submit(queue, [session, call, cooperative, packed = std::move(packed)] {
    const auto turn =
        cooperative ? std::unique_lock(session->cooperative_turn) : std::unique_lock<std::mutex>();
    session->launch(call, packed);
  });
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
  return api([&] {
    if (configurations.empty())
      refuse(cudaErrorMissingConfiguration, "a kernel must be called with <<<...>>>");
    const Configuration& latest = configurations.back();
    *grid = latest.grid;
    *block = latest.block;
    *shared_bytes = latest.shared_bytes;
    *stream = latest.stream;
    configurations.pop_back();
  });
}

#pragma GCC visibility pop
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  return api([&] { configurations.push_back({grid, block, shared_bytes, stream}); });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return api([&] { launch(kernel, {grid, block, shared_bytes, stream}, arguments, false); });
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return api([&] { launch(kernel, {grid, block, shared_bytes, stream}, arguments, true); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return api([&] {
    const KernelInfo& info = info_of(kernel);
    out(attributes) = {.sharedSizeBytes = info.shared_bytes,
                       .localSizeBytes = info.local_bytes,
                       .maxThreadsPerBlock = static_cast<int>(info.max_threads),
                       .ptxVersion = 70,
                       .binaryVersion = 70,
                       .maxDynamicSharedSizeBytes = static_cast<int>(kMaxSharedBytes - info.shared_bytes)};
  });
}

// Every kernel may use all the shared memory without asking.
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return api([&] {
    check_shape({.dynamic_shared_bytes = attribute == cudaFuncAttributeMaxDynamicSharedMemorySize
                                             ? static_cast<std::uint64_t>(value)
                                             : 0},
                info_of(kernel).shared_bytes, 1);
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache) {
  return api([&] { info_of(kernel); });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, cudaSharedMemConfig) {
  return api([&] { info_of(kernel); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int block_size,
                                                          size_t shared_bytes) {
  return api([&] {
    const KernelInfo& info = info_of(kernel);
    out(blocks) = static_cast<std::uint64_t>(block_size) <= info.max_threads &&
                  shared_bytes + info.shared_bytes <= kMaxSharedBytes;
  });
}
