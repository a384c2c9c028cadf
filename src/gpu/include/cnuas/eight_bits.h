// The two floats of 8 bits, for the headers and for the engine. E4M3 has 3 bits of fraction and no infinity,
// and E5M2 is the upper byte of a half.
#pragma once

#include "rounding.h"

// Rounds to nearest. What is too large becomes the greatest number, or else what lies beyond that.
__CNUAS_ROUNDER unsigned __cnuas_to_eight_bits(double value, int fraction_bits, bool saturates) {
  if (__builtin_isnan(value)) return 0x7F;
  const unsigned most = (fraction_bits == 3 ? 0x7E : 0x7B) + (saturates ? 0 : 1);
  const unsigned magnitude =
      __cnuas_round_magnitude(value, fraction_bits, (1 << (6 - fraction_bits)) - 1, __cnuas_rn);
  return (__builtin_bit_cast(long long, value) < 0 ? 0x80 : 0) | (magnitude < most ? magnitude : most);
}

__CNUAS_ROUNDER float __cnuas_widen_eight_bits(unsigned bits, int fraction_bits) {
  if (fraction_bits == 2) return __cnuas_widen_half(bits << 8);
  // It is a half with a bias less by 8.
  return (bits & 0x7F) == 0x7F ? __builtin_nanf("")
                               : __cnuas_widen_half((bits & 0x80) << 8 | (bits & 0x7F) << 7) * 256;
}
