#pragma once

#include <cnuas/small_float.h>

struct __cnuas_half_format {
  enum { fraction_bits = 10 };
  static __CNUAS_ANYWHERE float widen(unsigned short bits) {
    float value;
    __CNUAS_EITHER(asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits)), value = __cnuas_widen_half(bits));
    return value;
  }
  static __CNUAS_ANYWHERE unsigned short nearest(float value) { return __cnuas_nearest_half(value); }
};

using __half = __cnuas_small<__cnuas_half_format>;
using __half2 = __cnuas_small2<__cnuas_half_format>;
using __half_raw = __cnuas_raw;
using half = __half;
using half2 = __half2;

__CNUAS_CONVERSIONS(__half, __half2, half, half2)
