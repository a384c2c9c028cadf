#include "gpu/driver/launches.h"

#include <fmt/core.h>

#include <cstring>

namespace cnuas::gpu::driver {
namespace {

// The size of a GPU's frames is its compiler's choice, but each holds at least an address to return to. CUDA
// makes room by itself for calls that do not recurse, which the floor allows for.
std::uint32_t call_depth(std::uint64_t stack_bytes) {
  return static_cast<std::uint32_t>(std::max<std::uint64_t>(stack_bytes / sizeof(std::uint64_t), 64));
}

std::span<const std::byte> buffer_named_by(void** extra) {
  const std::byte* buffer = nullptr;
  const std::size_t* bytes = nullptr;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const std::byte*>(extra[1]);
    } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      bytes = static_cast<const std::size_t*>(extra[1]);
    } else {
      refuse(cudaErrorInvalidValue, fmt::format("{} is not one of the CU_LAUNCH_PARAM values", extra[0]));
    }
  }
  return {&out(buffer), out(bytes)};
}

std::vector<std::byte> packed(const KernelInfo& kernel, const Arguments& arguments) {
  std::vector<std::byte> all(kernel.parameter_bytes);
  if (arguments.each != nullptr && arguments.extra != nullptr)
    refuse(cudaErrorInvalidValue, "give the arguments either as pointers or in a buffer, not both");
  if (arguments.extra != nullptr && !all.empty()) {
    // It may be short: NCCL declares a parameter of 4 KiB, and passes only what the kernel will read.
    const std::span<const std::byte> buffer = buffer_named_by(arguments.extra);
    std::memcpy(all.data(), buffer.data(), std::min(buffer.size(), all.size()));
    return all;
  }
  for (void** next = arguments.each; const Slot& slot : kernel.parameters) {
    std::memcpy(all.data() + slot.offset, out(next), slot.bytes);
    ++next;
  }
  return all;
}

}  // namespace

KernelLaunch prepare_launch(Session& session, const Kernel& kernel, const LaunchShape& shape,
                            const Arguments& arguments, bool cooperative) {
  if (kernel.context != session.context())
    refuse(cudaErrorInvalidResourceHandle, "the function belongs to another context than the stream");
  check_shape(shape, kernel.info.shared_bytes, kernel.info.max_threads);
  if (const std::uint64_t allowed = kernel.shared_allowance; shape.dynamic_shared_bytes > allowed) {
    refuse(cudaErrorInvalidValue,
           fmt::format("the kernel may have {} bytes of dynamic shared memory, not {}; ask for more with "
                       "cudaFuncSetAttribute and cudaFuncAttributeMaxDynamicSharedMemorySize",
                       allowed, shape.dynamic_shared_bytes));
  }
  if (const std::uint64_t blocks = std::uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
      cooperative && blocks > session.device().state().processors) {
    refuse(cudaErrorCooperativeLaunchTooLarge,
           fmt::format("{} blocks cannot run at once; launch at most multiProcessorCount, which is {}",
                       blocks, session.device().state().processors));
  }
  Settings& settings = session.settings;
  KernelLaunch launch{{.module = kernel.module,
                       .kernel = kernel.index,
                       .shape = shape,
                       .time_limit = the_driver().time_limit(),
                       .heap_bytes = settings.heap.bytes,
                       // CUDA's buffer holds arguments, so a small one may still give much text.
                       .printed_bytes = std::max<std::uint64_t>(settings.printed.bytes, kUsualPrintedBytes),
                       .call_depth = call_depth(settings.stack_bytes)},
                      packed(kernel.info, arguments),
                      cooperative};
  if (kernel.info.prints) settings.printed.is_in_use = true;
  if (kernel.info.uses_heap) settings.heap.is_in_use = true;
  return launch;
}

void submit_launch(const Stream& stream, const Kernel& kernel, const LaunchShape& shape,
                   const Arguments& arguments, bool cooperative) {
  KernelLaunch launch = prepare_launch(*stream.session, kernel, shape, arguments, cooperative);
  stream.session->flush_printed();
  stream.session->submit(stream, std::move(launch));
}

cudaFuncAttributes attributes_of(const Kernel& kernel) {
  return {.sharedSizeBytes = kernel.info.shared_bytes,
          .localSizeBytes = kernel.info.local_bytes,
          .maxThreadsPerBlock = static_cast<int>(kernel.info.max_threads),
          .ptxVersion = static_cast<int>(kernel.info.architecture),
          .binaryVersion = __CNUAS_CAPABILITY,
          .maxDynamicSharedSizeBytes = static_cast<int>(kernel.shared_allowance)};
}

void set_attribute(Kernel& kernel, cudaFuncAttribute attribute, int value) {
  switch (attribute) {
    case cudaFuncAttributeMaxDynamicSharedMemorySize:
      check_choice(value, 0, static_cast<int>(kMaxSharedBytes - kernel.info.shared_bytes),
                   "this kernel's dynamic shared memory, in bytes,");
      kernel.shared_allowance = value;
      return;
    case cudaFuncAttributePreferredSharedMemoryCarveout:
      return check_choice(value, cudaSharedmemCarveoutDefault, cudaSharedmemCarveoutMaxShared, "a carveout");
  }
  refuse(cudaErrorInvalidValue, "there is no such attribute");
}

int blocks_at_once(const Kernel& kernel, int block_size, std::size_t shared_bytes) {
  check_choice(block_size, 1, INT32_MAX, "a block's size");
  return static_cast<std::uint64_t>(block_size) <= kMaxThreadsPerBlock &&
         shared_bytes <= kernel.shared_allowance;
}

}  // namespace cnuas::gpu::driver
