// Whether a layout divides and fits, and which ones near it do.
#pragma once

#include <string>

#include "predict/step/job.h"

namespace cnuas::predict::step {

inline constexpr std::int64_t kMaxStages = 256;
inline constexpr std::int64_t kMaxPasses = 4'000'000;  // a replica's micro-batches times the layers

struct Room {
  double memory_bytes = 0;       // of a GPU
  std::int64_t domain_gpus = 0;  // that NVLink joins
};

// The layout with its open choices filled in: one for each interleaving that fits, with the least
// recomputation that it takes. If there is none, throws InputError with the reason and the nearest layouts
// that would do.
std::vector<Layout> complete_layout(const Transformer& model, const Layout& layout, const Room& room);

}  // namespace cnuas::predict::step
