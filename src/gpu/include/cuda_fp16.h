#pragma once

#include <cnuas/small_float.h>

struct __cnuas_half_format {
  static __CNUAS_ANYWHERE float widen(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
  static __CNUAS_ANYWHERE unsigned short narrow(float value) {
    return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
  }
  __CNUAS_FORMAT_INSTRUCTIONS(f16)
};

using __half = __cnuas_small<__cnuas_half_format>;
using __half2 = __cnuas_small2<__cnuas_half_format>;
using __half_raw = __cnuas_raw;
using half = __half;
using half2 = __half2;

__CNUAS_CONVERSIONS(__half, __half2, half, half2, f16)
