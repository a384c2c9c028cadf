// Rounding to the floats of 16 bits and less, for the headers and for the engine. It is all done in integers,
// so the processor's own rounding mode has no say.
#pragma once

#if defined(__CUDA__)
#define __CNUAS_ROUNDER __attribute__((host, device, always_inline, nodebug)) inline
#else
#define __CNUAS_ROUNDER __attribute__((always_inline)) static inline
#endif

enum __cnuas_rounding { __cnuas_rn, __cnuas_rz, __cnuas_rd, __cnuas_ru };

// The bits of the magnitude, as if the format had no greatest exponent.
__CNUAS_ROUNDER unsigned __cnuas_round_magnitude(double value, int fraction_bits, int bias,
                                                 __cnuas_rounding mode) {
  const auto bits = __builtin_bit_cast(unsigned long long, value);
  const int field = static_cast<int>(bits >> 52 & 0x7FF), exponent = field - 1023 + bias;
  const unsigned long long significand = (bits << 12 >> 12) | (field != 0 ? 1ULL << 52 : 0);
  const int too_fine = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0),
            dropped = too_fine < 63 ? too_fine : 63;
  const unsigned long long rest = significand & ((1ULL << dropped) - 1), half_way = 1ULL << (dropped - 1);
  // The significand's leading one adds the last 1 to the exponent, and so does a carry out of it.
  const unsigned kept = (static_cast<unsigned>(exponent < 1 ? 0 : exponent - 1) << fraction_bits) +
                        static_cast<unsigned>(significand >> dropped);
  const bool outward = mode == (value < 0 ? __cnuas_rd : __cnuas_ru);
  return kept + (mode == __cnuas_rn ? rest + (kept & 1) > half_way : outward && rest != 0);
}

// To a half, with 10 bits of fraction, or a bfloat16, with 7.
__CNUAS_ROUNDER unsigned short __cnuas_narrow(double value, int fraction_bits, __cnuas_rounding mode) {
  const unsigned infinity = 0x7FFFU >> fraction_bits << fraction_bits;
  const unsigned sign = __builtin_bit_cast(long long, value) < 0 ? 0x8000 : 0;
  const bool may_overflow = mode == __cnuas_rn || mode == (sign != 0 ? __cnuas_rd : __cnuas_ru);
  const unsigned most = may_overflow || __builtin_isinf(value) ? infinity : infinity - 1;
  const unsigned magnitude =
      __cnuas_round_magnitude(value, fraction_bits, (1 << (14 - fraction_bits)) - 1, mode);
  return static_cast<unsigned short>(__builtin_isnan(value) ? 0x7FFF
                                                            : sign | (magnitude < most ? magnitude : most));
}

// An integer that a Float holds exactly, and that rounds to a half or a bfloat16 as `whole` would: the low
// bits that may not fit leave a mark in the one above them.
template <class Float, class Integer>
__CNUAS_ROUNDER Float __cnuas_stand_in(Integer whole) {
  const Integer low = sizeof(Float) == 4 ? 0xFF : 0x7FF;
  const bool fits = __builtin_fabsf(static_cast<float>(whole)) < 1 << 24;
  return static_cast<Float>(fits ? whole : (whole | ((whole & low) + low)) & ~low);
}

__CNUAS_ROUNDER float __cnuas_widen_half(unsigned bits) {
  const unsigned size = bits & 0x7FFF, rebias = (127 - 15) << 23;
  const auto tiny = __builtin_bit_cast(unsigned, static_cast<float>(static_cast<int>(size)) / (1 << 24));
  const unsigned normal = (size << 13) + (size >= 0x7C00 ? 2 * rebias : rebias);
  const unsigned number = (size < 0x400 ? tiny : normal) | (bits & 0x8000) << 16;
  return __builtin_bit_cast(float, size > 0x7C00 ? 0x7FFFFFFF : number);
}
__CNUAS_ROUNDER float __cnuas_widen_bfloat(unsigned bits) { return __builtin_bit_cast(float, bits << 16); }

// These two round to nearest with no branch, so that loops of them vectorise.
__CNUAS_ROUNDER unsigned __cnuas_nearest_half(float value) {
  const auto bits = __builtin_bit_cast(unsigned, value);
  const unsigned size = bits & 0x7FFFFFFF, rebias = (127 - 15) << 23;
  // Scaling and truncating are exact, and so is the fraction that they leave.
  const float units = __builtin_bit_cast(float, size < 0x38800000 ? size : 0) * (1 << 24);
  const int whole = static_cast<int>(units);
  const float rest = units - static_cast<float>(whole);
  const auto tiny = static_cast<unsigned>(whole + ((rest > 0.5F) | ((rest == 0.5F) & whole)));
  const unsigned normal = (size - rebias + 0xFFF + (size >> 13 & 1)) >> 13;
  const unsigned magnitude = size < 0x38800000 ? tiny : size < 0x47800000 ? normal : 0x7C00;
  return size > 0x7F800000 ? 0x7FFF : magnitude | (bits >> 16 & 0x8000);
}
__CNUAS_ROUNDER unsigned __cnuas_nearest_bfloat(float value) {
  const auto bits = __builtin_bit_cast(unsigned, value);
  return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
