// IEEE half precision and bfloat16, which the host's compiler lacks.
#pragma once

#include <cstdint>

namespace cnuas::gpu {

enum class Rounding : std::uint32_t { kNearest, kTowardZero, kDown, kUp };

// Only the low 16 bits count.
float from_half(std::uint32_t bits);
float from_bfloat(std::uint32_t bits);
std::uint32_t to_half(double value, Rounding rounding = Rounding::kNearest);
std::uint32_t to_bfloat(double value, Rounding rounding = Rounding::kNearest);

}  // namespace cnuas::gpu
