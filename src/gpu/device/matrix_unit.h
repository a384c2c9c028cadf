// The matrix unit is OpenBLAS. It is loaded at the first product, since it starts threads of its own.
#pragma once

#include "gpu/device/device.h"

namespace cnuas::gpu {

// Throws DeviceError if a size is negative or a leading dimension too small.
void check_sizes(const MatrixProduct& product);
// Throws DeviceError if `stop` is set, which cannot end a product once it has begun.
void multiply_matrices(const MatrixProduct& product, const void* a, const void* b, void* c,
                       const std::atomic<bool>& stop);
// For this process's exit, at which OpenBLAS hangs if it is in the middle of a product.
void wait_for_running_products();

}  // namespace cnuas::gpu
