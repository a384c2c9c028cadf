#pragma once

#include <cnuas/small_float.h>

// Programs test this before they use the type.
#define __CUDA_BF16_TYPES_EXIST__

struct __cnuas_bfloat_format {
  static __CNUAS_ANYWHERE float widen(unsigned short bits) {
    return __builtin_bit_cast(float, unsigned{bits} << 16);
  }
  static __CNUAS_ANYWHERE unsigned short narrow(float value) {
    const unsigned bits = __builtin_bit_cast(unsigned, value);
    return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
  __CNUAS_FORMAT_INSTRUCTIONS(bf16)
};

using __nv_bfloat16 = __cnuas_small<__cnuas_bfloat_format>;
using __nv_bfloat162 = __cnuas_small2<__cnuas_bfloat_format>;
using __nv_bfloat16_raw = __cnuas_raw;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

__CNUAS_CONVERSIONS(__nv_bfloat16, __nv_bfloat162, bfloat16, bfloat162, bf16)
