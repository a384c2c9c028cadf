// Every pure operation that an op can do, by name.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gpu/engine/op.h"

namespace cnuas::gpu {

// Those that this processor can run, the fastest first.
std::vector<const SimdTarget*> simd_targets();
// The fastest, or the one that $CNUAS_GPU_SIMD names. Throws DeviceError if the processor lacks that.
const SimdTarget& chosen_simd_target();

// The rarer ones, which go a lane at a time.
std::span<const Operation> scalar_operations();
// The maths library, under names such as "__cnuas_exp.f32".
std::span<const Operation> maths_operations();

class Operations {
 public:
  explicit Operations(const SimdTarget& target);

  const SimdTarget& target() const { return target_; }
  const Operation* find(std::string_view name) const;

 private:
  const SimdTarget& target_;
  std::unordered_map<std::string_view, const Operation*> by_name_;
};

}  // namespace cnuas::gpu
