// Launches, and questions about kernels, with the checks that the driver API and the runtime share.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

// A pointer to each argument, or else a list that names one buffer with them all.
struct Arguments {
  void** each = nullptr;
  void** extra = nullptr;
};

inline LaunchShape shape_of(dim3 grid, dim3 block, std::size_t shared_bytes) {
  return {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes};
}

// Checks the launch, and takes a copy of the arguments.
KernelLaunch prepare_launch(Session& session, const Kernel& kernel, const LaunchShape& shape,
                            const Arguments& arguments, bool cooperative);
void submit_launch(const Stream& stream, const Kernel& kernel, const LaunchShape& shape,
                   const Arguments& arguments, bool cooperative);

cudaFuncAttributes attributes_of(const Kernel& kernel);
void set_attribute(Kernel& kernel, cudaFuncAttribute attribute, int value);
// On one multiprocessor.
int blocks_at_once(const Kernel& kernel, int block_size, std::size_t shared_bytes);

}  // namespace cnuas::gpu::driver
