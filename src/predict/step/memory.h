#pragma once

#include "predict/step/job.h"

namespace cnuas::predict::step {

// The CUDA context, NCCL's buffers, cuBLAS's workspace and what the allocator cannot use: a round allowance.
inline constexpr double kReserveBytes = 4.0 * (1 << 30);

struct Memory {
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;

  double total() const { return weights + gradients + optimizer + activations + kReserveBytes; }
};

// In bytes, on a GPU of the fullest stage. The layout must divide, and have nothing left to choose.
Memory peak_memory(const Transformer& model, const Layout& layout);

}  // namespace cnuas::predict::step
