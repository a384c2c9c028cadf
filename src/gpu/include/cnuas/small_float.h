// What __half and __nv_bfloat16 have in common. A Format turns bits into a float and back.
#pragma once

// Programs such as NCCL count on CUDA's header for halves to bring this.
#include <string.h>

#include "../cuda_runtime.h"
#include "rounding.h"

// A number as a float or a double that rounds to 16 bits as the number itself would.
template <class Number>
__CNUAS_ANYWHERE float __cnuas_exactly(Number value) {
  return static_cast<float>(value);
}
__CNUAS_ANYWHERE double __cnuas_exactly(double value) { return value; }
__CNUAS_ANYWHERE double __cnuas_exactly(long double value) { return static_cast<double>(value); }
#define __CNUAS_EXACTLY(Float, Integer) \
  __CNUAS_ANYWHERE Float __cnuas_exactly(Integer value) { return __cnuas_stand_in<Float>(value); }
__CNUAS_EXACTLY(float, int)
__CNUAS_EXACTLY(float, unsigned)
__CNUAS_EXACTLY(double, long)
__CNUAS_EXACTLY(double, unsigned long)
__CNUAS_EXACTLY(double, long long)
__CNUAS_EXACTLY(double, unsigned long long)

// Device code uses the types' own instructions. The compiler would fuse arithmetic on floats, and --ftz would
// flush it.
#define __CNUAS_INSTRUCTION(before, after, ...) \
  if (Format::fraction_bits == 10)              \
    asm(before ".f16" after : __VA_ARGS__);     \
  else                                          \
    asm(before ".bf16" after : __VA_ARGS__)
#if defined(__CUDA_ARCH__)
#define __CNUAS_EITHER(on_device, on_host) on_device
#else
#define __CNUAS_EITHER(on_device, on_host) on_host
#endif

__CNUAS_ANYWHERE double __cnuas_double(double value) { return value; }
__CNUAS_ANYWHERE double __cnuas_double(float value) {
  double wide;
  __CNUAS_EITHER(asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value)), wide = value);
  return wide;
}

__CNUAS_ANYWHERE float __cnuas_whole(float value, __cnuas_rounding mode) {
  if (mode == __cnuas_rd)
    __CNUAS_EITHER(asm("cvt.rmi.f32.f32 %0, %0;" : "+f"(value)), value = __builtin_floorf(value));
  if (mode == __cnuas_ru)
    __CNUAS_EITHER(asm("cvt.rpi.f32.f32 %0, %0;" : "+f"(value)), value = __builtin_ceilf(value));
  return mode == __cnuas_rn ? __builtin_rintf(value) : value;
}

// As a device converts: it saturates, and a NaN is 0 or, in 64 bits, the highest bit alone.
template <class Integer>
__CNUAS_ANYWHERE Integer __cnuas_to_integer(float value, __cnuas_rounding mode) {
  const unsigned long long top = 1ULL << (sizeof(Integer) * 8 - 1);
  const Integer least = Integer(-1) < Integer(1) ? Integer(top) : 0, greatest = Integer(~least);
  const float whole = __cnuas_whole(value, mode);
  if (whole != whole) return sizeof(Integer) == 8 ? Integer(top) : 0;
  return whole <= float(least) ? least : whole >= float(greatest) ? greatest : static_cast<Integer>(whole);
}

// As a device chooses: a NaN loses to a number, and of two zeros the negative is the less.
__CNUAS_ANYWHERE float __cnuas_extreme(bool greatest, float a, float b) {
  const bool a_is_less = a == b ? __builtin_signbit(a) != 0 : a < b;
  return a != a ? b : b != b || a_is_less != greatest ? a : b;
}
__CNUAS_ANYWHERE float __cnuas_saturate(float a) { return a > 0 ? (a < 1 ? a : 1) : 0; }

struct __align__(2) __cnuas_raw {
  unsigned short x;
};

template <class Format>
struct __align__(2) __cnuas_small {
  using Self = __cnuas_small;
  unsigned short __x;

  __cnuas_small() = default;
  __CNUAS_ANYWHERE __cnuas_small(float value) : __x(narrow(value)) {}
  template <class Number, class = decltype(static_cast<float>(Number())), class = decltype(Number() + 1)>
  __CNUAS_ANYWHERE __cnuas_small(Number value) : __x(narrow(__cnuas_exactly(value))) {}
  __CNUAS_ANYWHERE __cnuas_small(__cnuas_raw raw) : __x(raw.x) {}
  __CNUAS_ANYWHERE operator float() const { return Format::widen(__x); }
  __CNUAS_ANYWHERE operator float() const volatile { return Format::widen(__x); }
  template <class Integer, class = decltype(Integer() % 2),
            class = decltype(--*static_cast<Integer*>(nullptr))>
  explicit __CNUAS_ANYWHERE operator Integer() const {
    return __cnuas_to_integer<Integer>(Format::widen(__x), __cnuas_rz);
  }
  __CNUAS_ANYWHERE operator __cnuas_raw() const { return {__x}; }
  // A template, so that the type stays trivially copyable.
  template <class = void>
  __CNUAS_ANYWHERE void operator=(Self other) volatile {
    __x = other.__x;
  }
  static __CNUAS_ANYWHERE Self from_bits(unsigned short bits) { return __builtin_bit_cast(Self, bits); }
  template <class Number>
  static __CNUAS_ANYWHERE Self rounded(Number value, __cnuas_rounding mode) {
    return mode == __cnuas_rn ? Self(value)
                              : from_bits(__cnuas_narrow(__cnuas_double(__cnuas_exactly(value)),
                                                         Format::fraction_bits, mode));
  }

 private:
  static __CNUAS_ANYWHERE unsigned short narrow(float value) {
    unsigned short bits;
    __CNUAS_EITHER(__CNUAS_INSTRUCTION("cvt.rn", ".f32 %0, %1;", "=h"(bits)
                                       : "f"(value)),
                   bits = Format::nearest(value));
    return bits;
  }
  static __CNUAS_ANYWHERE unsigned short narrow(double value) {
    unsigned short bits;
    __CNUAS_EITHER(__CNUAS_INSTRUCTION("cvt.rn", ".f64 %0, %1;", "=h"(bits)
                                       : "d"(value)),
                   bits = __cnuas_narrow(value, Format::fraction_bits, __cnuas_rn));
    return bits;
  }
};

template <class Format>
struct __align__(4) __cnuas_small2 {
  __cnuas_small<Format> x, y;

  __cnuas_small2() = default;
  __CNUAS_ANYWHERE __cnuas_small2(__cnuas_small<Format> low, __cnuas_small<Format> high) : x(low), y(high) {}
};

// The host works in floats, which have more than twice the digits, so that these results round as if once.
// clang-format off
#define __CNUAS_ONE __cnuas_small<Format>
#define __CNUAS_TWO __cnuas_small2<Format>
#define __CNUAS_SMALL template <class Format> __CNUAS_ANYWHERE
#define __CNUAS_BINARY(name, suffix, instruction, expression)                                               \
  __CNUAS_SMALL __CNUAS_ONE name##suffix(__CNUAS_ONE x, typename __CNUAS_ONE::Self y) {                     \
    __CNUAS_EITHER(__CNUAS_INSTRUCTION(instruction, " %0, %0, %1;", "+h"(x.__x) : "h"(y.__x)); return x,    \
                   const float a = x; const float b = y; return expression);                                \
  }                                                                                                         \
  __CNUAS_SMALL __CNUAS_TWO name##2##suffix(__CNUAS_TWO a, __CNUAS_TWO b) { return {name##suffix(a.x, b.x), name##suffix(a.y, b.y)}; }
#define __CNUAS_OPERATOR(name, opcode, symbol)                                                              \
  __CNUAS_BINARY(name, , opcode ".rn", a symbol b) __CNUAS_BINARY(name, _rn, opcode ".rn", a symbol b)      \
  __CNUAS_BINARY(name, _sat, opcode ".rn.sat", __cnuas_saturate(a symbol b))                                \
  __CNUAS_SMALL __CNUAS_ONE operator symbol(__CNUAS_ONE a, __CNUAS_ONE b) { return name(a, b); }            \
  __CNUAS_SMALL __CNUAS_TWO operator symbol(__CNUAS_TWO a, __CNUAS_TWO b) { return name##2(a, b); }         \
  __CNUAS_SMALL __CNUAS_ONE& operator symbol##=(__CNUAS_ONE& a, typename __CNUAS_ONE::Self b) { return a = name(a, b); } \
  __CNUAS_SMALL __CNUAS_TWO& operator symbol##=(__CNUAS_TWO& a, __CNUAS_TWO b) { return a = name##2(a, b); }
#define __CNUAS_COMPARISON(name, expression)                                                                \
  __CNUAS_SMALL bool __h##name(__CNUAS_ONE x, typename __CNUAS_ONE::Self y) {                               \
    __CNUAS_EITHER(int holds; __CNUAS_INSTRUCTION("set." #name ".u32", " %0, %1, %2;", "=r"(holds) : "h"(x.__x), "h"(y.__x)); return holds, \
                   const float a = x; const float b = y; return expression);                                \
  }                                                                                                         \
  __CNUAS_SMALL __CNUAS_TWO __h##name##2(__CNUAS_TWO a, __CNUAS_TWO b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
  __CNUAS_SMALL unsigned __h##name##2_mask(__CNUAS_TWO a, __CNUAS_TWO b) { return __h##name(a.x, b.x) * 0xFFFFU + __h##name(a.y, b.y) * 0xFFFF0000U; } \
  __CNUAS_SMALL bool __hb##name##2(__CNUAS_TWO a, __CNUAS_TWO b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define __CNUAS_RELATION(symbol, name)                                                                      \
  __CNUAS_SMALL bool operator symbol(__CNUAS_ONE a, __CNUAS_ONE b) { return __h##name(a, b); }              \
  __CNUAS_SMALL bool operator symbol(__CNUAS_TWO a, __CNUAS_TWO b) { return __hb##name##2(a, b); }
#define __CNUAS_STEP(T, twice, once)                                                                        \
  __CNUAS_SMALL T& operator twice(T& a) { return a once __cnuas_unit(a); }                                  \
  __CNUAS_SMALL T operator twice(T& a, int) { const T before = a; twice a; return before; }
#define __CNUAS_UNARY(name, pair_name, expression)                                                          \
  __CNUAS_SMALL __CNUAS_ONE name(__CNUAS_ONE x) { const float a = x; return expression; }                   \
  __CNUAS_SMALL __CNUAS_TWO pair_name(__CNUAS_TWO a) { return {name(a.x), name(a.y)}; }

__CNUAS_OPERATOR(__hadd, "add", +) __CNUAS_OPERATOR(__hsub, "sub", -)
__CNUAS_OPERATOR(__hmul, "mul", *) __CNUAS_OPERATOR(__hdiv, "div", /)
__CNUAS_BINARY(__hmin, , "min", __cnuas_extreme(false, a, b)) __CNUAS_BINARY(__hmax, , "max", __cnuas_extreme(true, a, b))
__CNUAS_BINARY(__hmin, _nan, "min.NaN", a != a || b != b ? a + b : __cnuas_extreme(false, a, b))
__CNUAS_BINARY(__hmax, _nan, "max.NaN", a != a || b != b ? a + b : __cnuas_extreme(true, a, b))
__CNUAS_COMPARISON(eq, a == b) __CNUAS_COMPARISON(neu, a != b) __CNUAS_COMPARISON(ne, a < b || a > b)
__CNUAS_COMPARISON(lt, a < b) __CNUAS_COMPARISON(le, a <= b) __CNUAS_COMPARISON(gt, a > b) __CNUAS_COMPARISON(ge, a >= b)
__CNUAS_COMPARISON(ltu, !(a >= b)) __CNUAS_COMPARISON(leu, !(a > b)) __CNUAS_COMPARISON(equ, !(a < b || a > b))
__CNUAS_COMPARISON(gtu, !(a <= b)) __CNUAS_COMPARISON(geu, !(a < b))
__CNUAS_RELATION(==, eq) __CNUAS_RELATION(!=, neu) __CNUAS_RELATION(<, lt)
__CNUAS_RELATION(<=, le) __CNUAS_RELATION(>, gt) __CNUAS_RELATION(>=, ge)
__CNUAS_UNARY(__hneg, __hneg2, __CNUAS_ONE::from_bits(a != a ? 0x7FFF : x.__x ^ 0x8000))
__CNUAS_UNARY(__habs, __habs2, __CNUAS_ONE::from_bits(a != a ? 0x7FFF : x.__x & 0x7FFF))
__CNUAS_SMALL int __hisinf(__CNUAS_ONE a) { return __builtin_isinf_sign(float(a)); }
__CNUAS_SMALL __CNUAS_TWO __h2div(__CNUAS_TWO a, __CNUAS_TWO b) { return a / b; }
__CNUAS_SMALL __CNUAS_TWO __lowhigh2highlow(__CNUAS_TWO a) { return {a.y, a.x}; }
__CNUAS_SMALL __CNUAS_TWO operator-(__CNUAS_TWO a) { return __hneg2(a); }
__CNUAS_SMALL __CNUAS_ONE operator+(__CNUAS_ONE a) { return a; }
__CNUAS_SMALL __CNUAS_TWO operator+(__CNUAS_TWO a) { return a; }
__CNUAS_SMALL __CNUAS_ONE __cnuas_unit(__CNUAS_ONE) { return 1.0F; }
__CNUAS_SMALL __CNUAS_TWO __cnuas_unit(__CNUAS_TWO) { return {1.0F, 1.0F}; }
__CNUAS_STEP(__CNUAS_ONE, ++, +=) __CNUAS_STEP(__CNUAS_ONE, --, -=) __CNUAS_STEP(__CNUAS_TWO, ++, +=) __CNUAS_STEP(__CNUAS_TWO, --, -=)
__CNUAS_SMALL bool __hisnan(__CNUAS_ONE a) { return __hneu(a, a); }
__CNUAS_SMALL __CNUAS_TWO __hisnan2(__CNUAS_TWO a) { return __hneu2(a, a); }
__CNUAS_SMALL __CNUAS_ONE operator-(__CNUAS_ONE a) { return __hneg(a); }
__CNUAS_SMALL float __low2float(__CNUAS_TWO a) { return a.x; }
__CNUAS_SMALL float __high2float(__CNUAS_TWO a) { return a.y; }

#if defined(__CUDA__)
__CNUAS_UNARY(hsqrt, h2sqrt, sqrtf(a)) __CNUAS_UNARY(hrsqrt, h2rsqrt, rsqrtf(a)) __CNUAS_UNARY(hrcp, h2rcp, 1 / a)
__CNUAS_UNARY(hexp, h2exp, expf(a)) __CNUAS_UNARY(hlog, h2log, logf(a))
__CNUAS_UNARY(hexp2, h2exp2, exp2f(a)) __CNUAS_UNARY(hlog2, h2log2, log2f(a)) __CNUAS_UNARY(htanh, h2tanh, tanhf(a))
__CNUAS_UNARY(hexp10, h2exp10, exp10f(a)) __CNUAS_UNARY(hlog10, h2log10, log10f(a))
__CNUAS_UNARY(hfloor, h2floor, __cnuas_whole(a, __cnuas_rd)) __CNUAS_UNARY(hceil, h2ceil, __cnuas_whole(a, __cnuas_ru))
__CNUAS_UNARY(htrunc, h2trunc, truncf(a)) __CNUAS_UNARY(hrint, h2rint, rintf(a))
__CNUAS_UNARY(hsin, h2sin, sinf(a)) __CNUAS_UNARY(hcos, h2cos, cosf(a))

#define __CNUAS_SMALL_DEVICE template <class Format> __CNUAS_DEVICE
#define __CNUAS_FUSED(suffix, modifier)                                                                     \
  __CNUAS_SMALL_DEVICE __CNUAS_ONE __hfma##suffix(__CNUAS_ONE a, __CNUAS_ONE b, __CNUAS_ONE c) {            \
    __CNUAS_INSTRUCTION("fma.rn" modifier, " %0, %0, %1, %2;", "+h"(a.__x) : "h"(b.__x), "h"(c.__x));       \
    return a;                                                                                               \
  }                                                                                                         \
  __CNUAS_SMALL_DEVICE __CNUAS_TWO __hfma2##suffix(__CNUAS_TWO a, __CNUAS_TWO b, __CNUAS_TWO c) {           \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};                                  \
  }
__CNUAS_FUSED(, "") __CNUAS_FUSED(_sat, ".sat") __CNUAS_FUSED(_relu, ".relu")
__CNUAS_SMALL_DEVICE __CNUAS_TWO __hcmadd(__CNUAS_TWO a, __CNUAS_TWO b, __CNUAS_TWO c) {
  return {__hfma(-a.y, b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}
__CNUAS_SMALL_DEVICE __CNUAS_ONE __ldg(const __CNUAS_ONE* from) { return *from; }
__CNUAS_SMALL_DEVICE __CNUAS_TWO __ldg(const __CNUAS_TWO* from) { return *from; }
__CNUAS_SMALL_DEVICE __CNUAS_ONE atomicAdd(__CNUAS_ONE* at, typename __CNUAS_ONE::Self value) {
  if (Format::fraction_bits == 10) asm volatile("atom.add.noftz.f16 %0, [%1], %0;" : "+h"(value.__x) : "l"(at) : "memory");
  else asm volatile("atom.add.noftz.bf16 %0, [%1], %0;" : "+h"(value.__x) : "l"(at) : "memory");
  return value;
}
__CNUAS_SMALL_DEVICE __CNUAS_TWO atomicAdd(__CNUAS_TWO* at, __CNUAS_TWO value) {
  return {atomicAdd(&at->x, value.x), atomicAdd(&at->y, value.y)};
}
#define __CNUAS_SHUFFLE(name)                                                                               \
  __CNUAS_SMALL_DEVICE __CNUAS_ONE name(unsigned mask, __CNUAS_ONE a, int lane, int width = 32) {           \
    return __CNUAS_ONE::from_bits(name(mask, int{a.__x}, lane, width));                                     \
  }                                                                                                         \
  __CNUAS_SMALL_DEVICE __CNUAS_TWO name(unsigned mask, __CNUAS_TWO a, int lane, int width = 32) {           \
    return __builtin_bit_cast(__CNUAS_TWO, name(mask, __builtin_bit_cast(int, a), lane, width));            \
  }
__CNUAS_SHUFFLE(__shfl_sync) __CNUAS_SHUFFLE(__shfl_up_sync) __CNUAS_SHUFFLE(__shfl_down_sync) __CNUAS_SHUFFLE(__shfl_xor_sync)
#endif

// The conversions, whose names hold the type's.
#define __CNUAS_WITH_INTEGER(One, one, mode, Integer, integer)                                              \
  __CNUAS_ANYWHERE One __##integer##2##one##_##mode(Integer a) { return One::rounded(a, __cnuas_##mode); }  \
  __CNUAS_ANYWHERE Integer __##one##2##integer##_##mode(One a) { return __cnuas_to_integer<Integer>(a, __cnuas_##mode); }
#define __CNUAS_ROUNDING(One, one, mode)                                                                    \
  __CNUAS_ANYWHERE One __float2##one##_##mode(float a) { return One::rounded(a, __cnuas_##mode); }          \
  __CNUAS_WITH_INTEGER(One, one, mode, short, short) __CNUAS_WITH_INTEGER(One, one, mode, unsigned short, ushort) \
  __CNUAS_WITH_INTEGER(One, one, mode, int, int) __CNUAS_WITH_INTEGER(One, one, mode, unsigned, uint)       \
  __CNUAS_WITH_INTEGER(One, one, mode, long long, ll) __CNUAS_WITH_INTEGER(One, one, mode, unsigned long long, ull)
#define __CNUAS_CONVERSIONS(One, Two, one, two)                                                             \
  __CNUAS_ROUNDING(One, one, rn) __CNUAS_ROUNDING(One, one, rz)                                             \
  __CNUAS_ROUNDING(One, one, rd) __CNUAS_ROUNDING(One, one, ru)                                             \
  __CNUAS_ANYWHERE signed char __##one##2char_rz(One a) { return static_cast<signed char>(a); }             \
  __CNUAS_ANYWHERE unsigned char __##one##2uchar_rz(One a) { return static_cast<unsigned char>(a); }        \
  __CNUAS_ANYWHERE One __double2##one(double a) { return a; }                                               \
  __CNUAS_ANYWHERE Two __low2##two(Two a) { return {a.x, a.x}; }                                            \
  __CNUAS_ANYWHERE Two __high2##two(Two a) { return {a.y, a.y}; }                                           \
  __CNUAS_ANYWHERE Two __lows2##two(Two a, Two b) { return {a.x, b.x}; }                                    \
  __CNUAS_ANYWHERE Two __highs2##two(Two a, Two b) { return {a.y, b.y}; }                                   \
  __CNUAS_ANYWHERE short __##one##_as_short(One a) { return static_cast<short>(a.__x); }                    \
  __CNUAS_ANYWHERE One __short_as_##one(short a) { return One::from_bits(a); }                              \
  __CNUAS_ANYWHERE One __float2##one(float a) { return a; }                                                 \
  __CNUAS_ANYWHERE float __##one##2float(One a) { return a; }                                               \
  __CNUAS_ANYWHERE Two make_##two(One a, One b) { return {a, b}; }                                          \
  __CNUAS_ANYWHERE Two __halves2##two(One a, One b) { return {a, b}; }                                      \
  __CNUAS_ANYWHERE Two __##one##2##two(One a) { return {a, a}; }                                            \
  __CNUAS_ANYWHERE Two __float2##two##_rn(float a) { return {a, a}; }                                       \
  __CNUAS_ANYWHERE Two __floats2##two##_rn(float a, float b) { return {a, b}; }                             \
  __CNUAS_ANYWHERE Two __float22##two##_rn(float2 a) { return {a.x, a.y}; }                                 \
  __CNUAS_ANYWHERE float2 __##two##2float2(Two a) { return {a.x, a.y}; }                                    \
  __CNUAS_ANYWHERE One __low2##one(Two a) { return a.x; }                                                   \
  __CNUAS_ANYWHERE One __high2##one(Two a) { return a.y; }                                                  \
  __CNUAS_ANYWHERE unsigned short __##one##_as_ushort(One a) { return a.__x; }                              \
  __CNUAS_ANYWHERE One __ushort_as_##one(unsigned short a) { return One::from_bits(a); }
    // clang-format on
