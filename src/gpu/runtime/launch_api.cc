// Launches, and questions about kernels.
#include "gpu/driver/launches.h"
#include "gpu/runtime/registry.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

// A stack, since working out a launch's arguments may launch another kernel.
thread_local std::vector<Configuration> configurations;

void launch(const void* kernel, const Configuration& configuration, void** arguments, bool cooperative) {
  const auto& [grid, block, shared_bytes, handle] = configuration;
  const Stream stream = the_driver().current_devices_stream(handle);
  submit_launch(stream, *find_kernel(kernel), shape_of(grid, block, shared_bytes), {.each = arguments},
                cooperative);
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

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* kernel) {
  return api([&] { out(function) = handle_of(find_kernel(kernel)); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return api([&] { out(attributes) = attributes_of(*find_kernel(kernel)); });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return api([&] { set_attribute(*find_kernel(kernel), attribute, value); });
}

cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache preference) {
  return api([&] {
    find_kernel(kernel);
    check_choice(preference, cudaFuncCachePreferNone, cudaFuncCachePreferEqual, "a cudaFuncCache");
  });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, cudaSharedMemConfig banks) {
  return api([&] {
    find_kernel(kernel);
    check_choice(banks, cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeEightByte,
                 "a cudaSharedMemConfig");
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int block_size,
                                                          size_t shared_bytes) {
  return api([&] { out(blocks) = blocks_at_once(*find_kernel(kernel), block_size, shared_bytes); });
}
