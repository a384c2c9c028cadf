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
  if (found->shared_bytes > kUsualSharedBytes) {
    refuse(cudaErrorInvalidPtx,
           fmt::format("{} has {} bytes of __shared__ variables, over the limit of {}; make them dynamic",
                       demangled(entry.name), found->shared_bytes, kUsualSharedBytes));
  }
  return {module.id, *found};
}

const KernelInfo& info_of(const void* stub) { return find_kernel(*the_runtime().session(), stub).info; }

// The size of a GPU's frames is its compiler's choice, but each holds at least an address to return to. CUDA
// makes room by itself for calls that do not recurse, which the floor allows for.
std::uint32_t call_depth(std::uint64_t stack_bytes) {
  return static_cast<std::uint32_t>(std::max<std::uint64_t>(stack_bytes / sizeof(std::uint64_t), 64));
}

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

// A stack, since working out a launch's arguments may launch another kernel.
thread_local std::vector<Configuration> configurations;

void launch(const void* kernel, const Configuration& configuration, void** arguments, bool cooperative) {
  const auto& [grid, block, shared_bytes, stream] = configuration;
  const Stream queue = the_runtime().current_devices_stream(stream);
  Session* session = queue.session.get();
  const Kernel found = find_kernel(*session, kernel);
  Settings& settings = session->settings;
  const KernelCall call{.module = found.module,
                        .kernel = found.info.index,
                        .shape = {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes},
                        .time_limit = the_runtime().time_limit(),
                        .heap_bytes = settings.heap.bytes,
                        // CUDA's buffer holds arguments, so a small one may still give much text.
                        .printed_bytes = std::max<std::uint64_t>(settings.printed.bytes, kUsualPrintedBytes),
                        .call_depth = call_depth(settings.stack_bytes)};
  check_shape(call.shape, found.info.shared_bytes, found.info.max_threads);
  if (const std::uint64_t allowed = session->shared_allowance(found.info); shared_bytes > allowed) {
    refuse(cudaErrorInvalidValue,
           fmt::format("the kernel may have {} bytes of dynamic shared memory, not {}; ask for more with "
                       "cudaFuncSetAttribute and cudaFuncAttributeMaxDynamicSharedMemorySize",
                       allowed, shared_bytes));
  }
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
  if (found.info.prints) settings.printed.is_in_use = true;
  if (found.info.uses_heap) settings.heap.is_in_use = true;
  session->flush_printed();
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
    out(attributes) = {
        .sharedSizeBytes = info.shared_bytes,
        .localSizeBytes = info.local_bytes,
        .maxThreadsPerBlock = static_cast<int>(info.max_threads),
        .ptxVersion = 70,
        .binaryVersion = 70,
        .maxDynamicSharedSizeBytes = static_cast<int>(the_runtime().session()->shared_allowance(info))};
  });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return api([&] {
    const KernelInfo& info = info_of(kernel);
    switch (attribute) {
      case cudaFuncAttributeMaxDynamicSharedMemorySize:
        check_choice(value, 0, static_cast<int>(kMaxSharedBytes - info.shared_bytes),
                     "this kernel's dynamic shared memory, in bytes,");
        return the_runtime().session()->set_shared_allowance(info, value);
      case cudaFuncAttributePreferredSharedMemoryCarveout:
        return check_choice(value, cudaSharedmemCarveoutDefault, cudaSharedmemCarveoutMaxShared,
                            "a carveout");
    }
    refuse(cudaErrorInvalidValue, "there is no such attribute");
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache preference) {
  return api([&] {
    info_of(kernel);
    check_choice(preference, cudaFuncCachePreferNone, cudaFuncCachePreferEqual, "a cudaFuncCache");
  });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, cudaSharedMemConfig banks) {
  return api([&] {
    info_of(kernel);
    check_choice(banks, cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeEightByte,
                 "a cudaSharedMemConfig");
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int block_size,
                                                          size_t shared_bytes) {
  return api([&] {
    const KernelInfo& info = info_of(kernel);
    check_choice(block_size, 1, INT32_MAX, "a block's size");
    out(blocks) = static_cast<std::uint64_t>(block_size) <= kMaxThreadsPerBlock &&
                  shared_bytes <= the_runtime().session()->shared_allowance(info);
  });
}
