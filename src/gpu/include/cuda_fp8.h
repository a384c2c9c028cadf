// Floats of 8 bits. As in CUDA they only hold numbers, and every conversion is explicit.
#pragma once

#include <cnuas/eight_bits.h>

#include "cuda_bf16.h"
#include "cuda_fp16.h"

// Programs test this before they use the types.
#define __CUDA_FP8_TYPES_EXIST__

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

__CNUAS_ANYWHERE __nv_fp8_storage_t __nv_cvt_double_to_fp8(double value, __nv_saturation_t saturation,
                                                           __nv_fp8_interpretation_t format) {
  return static_cast<__nv_fp8_storage_t>(
      __cnuas_to_eight_bits(value, format == __NV_E4M3 ? 3 : 2, saturation == __NV_SATFINITE));
}
__CNUAS_ANYWHERE __nv_fp8_storage_t __nv_cvt_float_to_fp8(float value, __nv_saturation_t saturation,
                                                          __nv_fp8_interpretation_t format) {
  return __nv_cvt_double_to_fp8(value, saturation, format);
}
__CNUAS_ANYWHERE __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits,
                                                    __nv_fp8_interpretation_t format) {
  return __half(__cnuas_widen_eight_bits(bits, format == __NV_E4M3 ? 3 : 2));
}

template <__nv_fp8_interpretation_t Format>
struct __cnuas_fp8 {
  __nv_fp8_storage_t __x;

  __cnuas_fp8() = default;
  template <class Number, class = decltype(static_cast<float>(Number()))>
  explicit __CNUAS_ANYWHERE __cnuas_fp8(Number value)
      : __x(__nv_cvt_double_to_fp8(__cnuas_exactly(value), __NV_SATFINITE, Format)) {}
  explicit __CNUAS_ANYWHERE operator float() const { return __half(__nv_cvt_fp8_to_halfraw(__x, Format)); }
  explicit __CNUAS_ANYWHERE operator double() const { return float(*this); }
  explicit __CNUAS_ANYWHERE operator int() const { return __cnuas_to_integer<int>(float(*this), __cnuas_rz); }

  // The element of a vector that starts at that bit.
  static __CNUAS_ANYWHERE float widen(unsigned bits, int first) {
    return float(__builtin_bit_cast(__cnuas_fp8, static_cast<__nv_fp8_storage_t>(bits >> first)));
  }
  static __CNUAS_ANYWHERE unsigned narrow(float value, int first) {
    return unsigned{__cnuas_fp8(value).__x} << first;
  }
};

template <class One>
struct __align__(2) __cnuas_fp8x2 {
  __nv_fp8x2_storage_t __x;

  __cnuas_fp8x2() = default;
  explicit __CNUAS_ANYWHERE __cnuas_fp8x2(float2 pair)
      : __x(One::narrow(pair.x, 0) | One::narrow(pair.y, 8)) {}
  explicit __CNUAS_ANYWHERE __cnuas_fp8x2(__half2 pair) : __cnuas_fp8x2(__half22float2(pair)) {}
  explicit __CNUAS_ANYWHERE operator float2() const { return {One::widen(__x, 0), One::widen(__x, 8)}; }
  explicit __CNUAS_ANYWHERE operator __half2() const { return __float22half2_rn(float2(*this)); }
};

template <class One>
struct __align__(4) __cnuas_fp8x4 {
  __nv_fp8x4_storage_t __x;

  __cnuas_fp8x4() = default;
  explicit __CNUAS_ANYWHERE __cnuas_fp8x4(float4 four)
      : __x(One::narrow(four.x, 0) | One::narrow(four.y, 8) | One::narrow(four.z, 16) |
            One::narrow(four.w, 24)) {}
  explicit __CNUAS_ANYWHERE operator float4() const {
    return {One::widen(__x, 0), One::widen(__x, 8), One::widen(__x, 16), One::widen(__x, 24)};
  }
};

using __nv_fp8_e4m3 = __cnuas_fp8<__NV_E4M3>;
using __nv_fp8_e5m2 = __cnuas_fp8<__NV_E5M2>;
using __nv_fp8x2_e4m3 = __cnuas_fp8x2<__nv_fp8_e4m3>;
using __nv_fp8x2_e5m2 = __cnuas_fp8x2<__nv_fp8_e5m2>;
using __nv_fp8x4_e4m3 = __cnuas_fp8x4<__nv_fp8_e4m3>;
using __nv_fp8x4_e5m2 = __cnuas_fp8x4<__nv_fp8_e5m2>;
