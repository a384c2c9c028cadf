#pragma once

#include <cnuas/small_float.h>

// Programs test this before they use the type.
#define __CUDA_BF16_TYPES_EXIST__

struct __cnuas_bfloat_format {
  enum { fraction_bits = 7 };
  static __CNUAS_ANYWHERE float widen(unsigned short bits) { return __cnuas_widen_bfloat(bits); }
  static __CNUAS_ANYWHERE unsigned short nearest(float value) { return __cnuas_nearest_bfloat(value); }
};

using __nv_bfloat16 = __cnuas_small<__cnuas_bfloat_format>;
using __nv_bfloat162 = __cnuas_small2<__cnuas_bfloat_format>;
using __nv_bfloat16_raw = __cnuas_raw;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

__CNUAS_CONVERSIONS(__nv_bfloat16, __nv_bfloat162, bfloat16, bfloat162)
