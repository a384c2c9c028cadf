#include "gpu/engine/small_floats.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cnuas::gpu {
namespace {

template <int kFractionBits>
std::uint32_t narrow(double value, Rounding rounding) {
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  constexpr std::uint64_t kInfinity = 0x7FFF >> kFractionBits << kFractionBits;
  if (std::isnan(value)) return 0x7FFF;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  if (value == 0 || std::isinf(value)) return sign | (value == 0 ? 0 : static_cast<std::uint32_t>(kInfinity));

  const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1023 + kBias;
  const std::uint64_t significand = (bits << 12 >> 12) | std::uint64_t{1} << 52;
  const int dropped = std::min(52 - kFractionBits + std::max(1 - exponent, 0), 63);
  const std::uint64_t rest = significand & ((std::uint64_t{1} << dropped) - 1);
  const std::uint64_t half_way = std::uint64_t{1} << (dropped - 1);
  // The significand's leading one adds the last 1 to the exponent, and so does a carry out of it.
  std::uint64_t magnitude =
      (static_cast<std::uint64_t>(std::max(exponent - 1, 0)) << kFractionBits) + (significand >> dropped);
  const bool nearest = rounding == Rounding::kNearest;
  const bool outward = rounding == (sign != 0 ? Rounding::kDown : Rounding::kUp);
  magnitude += nearest ? rest + (magnitude & 1) > half_way : outward && rest != 0;
  return sign |
         static_cast<std::uint32_t>(std::min(magnitude, nearest || outward ? kInfinity : kInfinity - 1));
}

}  // namespace

float from_half(std::uint32_t bits) {
  const std::uint32_t shifted = (bits & 0x7FFF) << 13;
  const float magnitude = (bits & 0x7C00) == 0x7C00 ? std::bit_cast<float>(shifted | 0x7F80'0000)
                                                    : std::bit_cast<float>(shifted) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

float from_bfloat(std::uint32_t bits) { return std::bit_cast<float>(bits << 16); }
std::uint32_t to_half(double value, Rounding rounding) { return narrow<10>(value, rounding); }
std::uint32_t to_bfloat(double value, Rounding rounding) { return narrow<7>(value, rounding); }

}  // namespace cnuas::gpu
