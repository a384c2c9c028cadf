// The matrix unit is OpenBLAS. It is loaded at the first product, since it starts threads of its own.
#pragma once

#include "gpu/device/device.h"

namespace cnuas::gpu {

// Throws DeviceError if a size is negative or a leading dimension too small.
void check_sizes(const MatrixProduct& product);
void multiply_matrices(const MatrixProduct& product, const void* a, const void* b, void* c);

}  // namespace cnuas::gpu
