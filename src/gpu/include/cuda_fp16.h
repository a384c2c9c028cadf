#pragma once

#include <cnuas/small_float.h>

struct __cnuas_half_format {
  enum { fraction_bits = 10 };
#if defined(__CUDA_ARCH__)
  // Not casts, which the compiler would fuse with the arithmetic round them.
  static __CNUAS_ANYWHERE float widen(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
  static __CNUAS_ANYWHERE unsigned short narrow(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
#else
  static __CNUAS_ANYWHERE float widen(unsigned short bits) { return __cnuas_widen_half(bits); }
  static __CNUAS_ANYWHERE unsigned short narrow(float value) { return __cnuas_nearest_half(value); }
#endif
  __CNUAS_FORMAT_INSTRUCTIONS(f16)
};

using __half = __cnuas_small<__cnuas_half_format>;
using __half2 = __cnuas_small2<__cnuas_half_format>;
using __half_raw = __cnuas_raw;
using half = __half;
using half2 = __half2;

__CNUAS_CONVERSIONS(__half, __half2, half, half2)
