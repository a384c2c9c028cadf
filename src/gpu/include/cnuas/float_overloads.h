// C++'s overloads for float that clang's headers declare, and leave to CUDA's to define.
#pragma once

// clang-format off
#define __CNUAS_FLOAT_1(Result, name) static __CNUAS_DEVICE Result name(float a) { return name##f(a); }
#define __CNUAS_FLOAT_2(name, B) static __CNUAS_DEVICE float name(float a, B b) { return name##f(a, b); }
__CNUAS_FLOAT_1(float, acosh) __CNUAS_FLOAT_1(float, asinh) __CNUAS_FLOAT_1(float, atanh)
__CNUAS_FLOAT_1(float, cbrt) __CNUAS_FLOAT_1(float, erf) __CNUAS_FLOAT_1(float, erfc)
__CNUAS_FLOAT_1(float, exp2) __CNUAS_FLOAT_1(float, expm1) __CNUAS_FLOAT_1(float, lgamma)
__CNUAS_FLOAT_1(float, log1p) __CNUAS_FLOAT_1(float, log2) __CNUAS_FLOAT_1(float, logb)
__CNUAS_FLOAT_1(float, nearbyint) __CNUAS_FLOAT_1(float, rint) __CNUAS_FLOAT_1(float, round)
__CNUAS_FLOAT_1(float, tgamma) __CNUAS_FLOAT_1(float, trunc) __CNUAS_FLOAT_1(int, ilogb)
__CNUAS_FLOAT_1(long, lrint) __CNUAS_FLOAT_1(long, lround)
__CNUAS_FLOAT_1(long long, llrint) __CNUAS_FLOAT_1(long long, llround)
__CNUAS_FLOAT_2(copysign, float) __CNUAS_FLOAT_2(fdim, float) __CNUAS_FLOAT_2(fmax, float)
__CNUAS_FLOAT_2(fmin, float) __CNUAS_FLOAT_2(hypot, float) __CNUAS_FLOAT_2(nextafter, float)
__CNUAS_FLOAT_2(remainder, float) __CNUAS_FLOAT_2(scalbln, long) __CNUAS_FLOAT_2(scalbn, int)
static __CNUAS_DEVICE float fma(float a, float b, float c) { return fmaf(a, b, c); }
static __CNUAS_DEVICE float remquo(float a, float b, int* low_bits) { return remquof(a, b, low_bits); }
static __CNUAS_DEVICE double nan(const char*) { return __builtin_nan(""); }
static __CNUAS_DEVICE float nanf(const char*) { return __builtin_nanf(""); }
// CUDA has these too. The others of its own functions serve a float as a double.
static __CNUAS_DEVICE void sincos(float a, float* s, float* c) { sincosf(a, s, c); }
static __CNUAS_DEVICE void sincospi(float a, float* s, float* c) { sincospif(a, s, c); }
template <class T, class = typename std::enable_if<__is_same(T, float)>::type>
__CNUAS_DEVICE float rsqrt(T a) { return rsqrtf(a); }
// clang-format on
