#include "gpu/engine/operations.h"

#include <cstdlib>

#include "base/spelling.h"
#include "gpu/engine/fault.h"

namespace cnuas::gpu {

const SimdTarget& portable_target();
const SimdTarget& avx2_target();
const SimdTarget& avx512_target();

std::vector<const SimdTarget*> simd_targets() {
  std::vector<const SimdTarget*> targets;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw")) {
    targets.push_back(&avx512_target());
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    targets.push_back(&avx2_target());
  }
#endif
  targets.push_back(&portable_target());
  return targets;
}

const SimdTarget& chosen_simd_target() {
  const char* wanted = std::getenv("CNUAS_GPU_SIMD");
  std::vector<std::string_view> names;
  for (const SimdTarget* target : simd_targets()) {
    if (wanted == nullptr || *wanted == '\0' || std::string_view(wanted) == target->name) return *target;
    names.emplace_back(target->name);
  }
  throw DeviceError(Status::kNoDevice, "CNUAS_GPU_SIMD: this processor has no target " + quote_word(wanted) +
                                           "; " + suggest_spelling(wanted, names));
}

Operations::Operations(const SimdTarget& target) : target_(target) {
  for (const std::span<const Operation> table :
       {std::span(target.operations, target.operation_count), scalar_operations(), maths_operations()}) {
    for (const Operation& operation : table) by_name_[operation.name] = &operation;
  }
}

const Operation* Operations::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

}  // namespace cnuas::gpu
