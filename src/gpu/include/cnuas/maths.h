// The functions that clang's headers expect of CUDA's device library. Each is a PTX instruction, a few of
// them, or a call of the device's own maths library.
#pragma once

#define __CNUAS_NV extern "C" __CNUAS_DEVICE
// `f` is the suffix of the float version's name, and `r` the constraint of the type's registers.
#define __CNUAS_FOR_BOTH(macro, ...) macro(float, f, "f", __VA_ARGS__) macro(double, , "d", __VA_ARGS__)

#define __CNUAS_CALL_1(T, f, r, name)                                 \
  __CNUAS_NV T __nv_##name##f(T a) {                                  \
    asm("call.uni (%0), __cnuas_" #name ", (%1);" : "=" r(a) : r(a)); \
    return a;                                                         \
  }
#define __CNUAS_CALL_2(T, f, r, name)                                           \
  __CNUAS_NV T __nv_##name##f(T a, T b) {                                       \
    asm("call.uni (%0), __cnuas_" #name ", (%1, %2);" : "=" r(a) : r(a), r(b)); \
    return a;                                                                   \
  }
#define __CNUAS_BUILTIN(T, f, r, name) \
  __CNUAS_NV T __nv_##name##f(T a) { return __builtin_##name##f(a); }
#define __CNUAS_EACH(macro, a, b, c, d) \
  __CNUAS_FOR_BOTH(macro, a) __CNUAS_FOR_BOTH(macro, b) __CNUAS_FOR_BOTH(macro, c) __CNUAS_FOR_BOTH(macro, d)

// clang-format off
__CNUAS_EACH(__CNUAS_CALL_1, acos, acosh, asin, asinh)
__CNUAS_EACH(__CNUAS_CALL_1, atan, atanh, cbrt, cos)
__CNUAS_EACH(__CNUAS_CALL_1, cosh, erf, erfc, exp)
__CNUAS_EACH(__CNUAS_CALL_1, exp2, exp10, expm1, j0)
__CNUAS_EACH(__CNUAS_CALL_1, j1, lgamma, log, log10)
__CNUAS_EACH(__CNUAS_CALL_1, log1p, log2, logb, round)
__CNUAS_EACH(__CNUAS_CALL_1, sin, sinh, tan, tanh)
__CNUAS_FOR_BOTH(__CNUAS_CALL_1, tgamma) __CNUAS_FOR_BOTH(__CNUAS_CALL_1, y0) __CNUAS_FOR_BOTH(__CNUAS_CALL_1, y1)
__CNUAS_EACH(__CNUAS_CALL_2, atan2, fmod, hypot, nextafter)
__CNUAS_FOR_BOTH(__CNUAS_CALL_2, pow) __CNUAS_FOR_BOTH(__CNUAS_CALL_2, remainder)
__CNUAS_EACH(__CNUAS_BUILTIN, ceil, floor, trunc, rint)
__CNUAS_FOR_BOTH(__CNUAS_BUILTIN, fabs) __CNUAS_FOR_BOTH(__CNUAS_BUILTIN, nearbyint)
__CNUAS_NV float __nv_sqrtf(float a) { return __nvvm_sqrt_rn_f(a); }
__CNUAS_NV double __nv_sqrt(double a) { return __nvvm_sqrt_rn_d(a); }
__CNUAS_NV float __nv_fmaf(float a, float b, float c) { return __nvvm_fma_rn_f(a, b, c); }
__CNUAS_NV double __nv_fma(double a, double b, double c) { return __nvvm_fma_rn_d(a, b, c); }

#define __CNUAS_CALL_WITH_INT(T, f, r, name, ...)                                                           \
  __CNUAS_NV T __nv_##name##f(__VA_ARGS__) {                                                                \
    asm("call.uni (%0), __cnuas_" #name ", (%1, %2);" : "=" r(a) : r(a), "r"(n));                           \
    return a;                                                                                               \
  }
#define __CNUAS_DERIVED(T, f, r, unused)                                                                    \
  __CNUAS_CALL_WITH_INT(T, f, r, ldexp, T a, int n)                                                         \
  __CNUAS_CALL_WITH_INT(T, f, r, jn, int n, T a)                                                            \
  __CNUAS_CALL_WITH_INT(T, f, r, yn, int n, T a)                                                            \
  __CNUAS_NV T __nv_scalbn##f(T a, int n) { return __nv_ldexp##f(a, n); }                                   \
  __CNUAS_NV T __nv_fmin##f(T a, T b) { return __builtin_fmin##f(a, b); }                                   \
  __CNUAS_NV T __nv_fmax##f(T a, T b) { return __builtin_fmax##f(a, b); }                                   \
  __CNUAS_NV T __nv_copysign##f(T a, T b) { return __builtin_copysign##f(a, b); }                           \
  __CNUAS_NV T __nv_fdim##f(T a, T b) { return a <= b ? 0 : a - b; }                                        \
  __CNUAS_NV T __nv_rsqrt##f(T a) { return 1 / __nv_sqrt##f(a); }                                           \
  __CNUAS_NV T __nv_rcbrt##f(T a) { return 1 / __nv_cbrt##f(a); }                                           \
  __CNUAS_NV T __nv_rhypot##f(T a, T b) { return 1 / __nv_hypot##f(a, b); }                                 \
  __CNUAS_NV T __nv_norm3d##f(T a, T b, T c) { return __nv_hypot##f(__nv_hypot##f(a, b), c); }              \
  __CNUAS_NV T __nv_rnorm3d##f(T a, T b, T c) { return 1 / __nv_norm3d##f(a, b, c); }                       \
  __CNUAS_NV T __nv_norm4d##f(T a, T b, T c, T d) { return __nv_hypot##f(__nv_norm3d##f(a, b, c), d); }     \
  __CNUAS_NV T __nv_rnorm4d##f(T a, T b, T c, T d) { return 1 / __nv_norm4d##f(a, b, c, d); }               \
  __CNUAS_NV T __nv_norm##f(int count, const T* values) {                                                   \
    T length = 0;                                                                                           \
    while (count-- > 0) length = __nv_hypot##f(length, values[count]);                                      \
    return length;                                                                                          \
  }                                                                                                         \
  __CNUAS_NV T __nv_rnorm##f(int count, const T* values) { return 1 / __nv_norm##f(count, values); }        \
  __CNUAS_NV T __nv_remquo##f(T a, T b, int* low_bits) {                                                    \
    const double rest = __nv_remainder(a, b);                                                               \
    *low_bits = __nvvm_d2i_rn((__nv_fmod(a, 8.0 * b) - rest) / b) % 8;                                      \
    return rest;                                                                                            \
  }                                                                                                         \
  __CNUAS_NV T __nv_powi##f(T a, int n) { return __nv_pow(a, n); }                                          \
  __CNUAS_NV T __nv_normcdf##f(T a) { return __nv_erfc(-a * M_SQRT1_2) / 2; }                               \
  __CNUAS_NV T __nv_sinpi##f(T a) {                                                                         \
    const double turn = __nv_remainder(a, 2);                                                               \
    return __nv_sin(M_PI * (__nv_fabs(turn) > 0.5 ? __builtin_copysign(1, turn) - turn : turn));            \
  }                                                                                                         \
  __CNUAS_NV T __nv_cospi##f(T a) { return __nv_sin(M_PI * (0.5 - __nv_fabs(__nv_remainder(a, 2)))); }      \
  __CNUAS_NV void __nv_sincos##f(T a, T* s, T* c) { *s = __nv_sin##f(a), *c = __nv_cos##f(a); }             \
  __CNUAS_NV void __nv_sincospi##f(T a, T* s, T* c) { *s = __nv_sinpi##f(a), *c = __nv_cospi##f(a); }       \
  __CNUAS_NV long long __nv_llrint##f(T a) { return __nv_##T##2ll_rn(a); }                                  \
  __CNUAS_NV long long __nv_llround##f(T a) { return __nv_##T##2ll_rz(__nv_round##f(a)); }                    \
  __CNUAS_NV T __nv_nan##f(const signed char*) { return __builtin_nan##f(""); }                             \
  __CNUAS_NV int __nv_ilogb##f(T a) { return a != a ? INT_MIN : __nv_##T##2int_rz(__nv_logb##f(a)); }         \
  __CNUAS_NV T __nv_frexp##f(T a, int* n) {                                                                 \
    *n = a == 0 || !__builtin_isfinite(a) ? 0 : __nv_ilogb##f(a) + 1;                                       \
    return __nv_ldexp##f(a, -*n);                                                                           \
  }                                                                                                         \
  __CNUAS_NV T __nv_modf##f(T a, T* whole) {                                                                \
    *whole = __nv_trunc##f(a);                                                                              \
    return __builtin_copysign##f(__builtin_isinf(a) ? 0 : a - *whole, a);                                   \
  }
__CNUAS_FOR_BOTH(__CNUAS_DERIVED, )

#define __CNUAS_FAST(name) __CNUAS_NV float __nv_fast_##name(float a) { return __nv_##name(a); }
__CNUAS_FAST(cosf) __CNUAS_FAST(sinf) __CNUAS_FAST(tanf) __CNUAS_FAST(expf)
__CNUAS_FAST(exp10f) __CNUAS_FAST(logf) __CNUAS_FAST(log2f) __CNUAS_FAST(log10f)
// As the programming guide defines it, so a negative base has no power.
__CNUAS_NV float __nv_fast_powf(float a, float b) { return __nv_exp2f(b * __nv_log2f(a)); }
__CNUAS_NV float __nv_fast_fdividef(float a, float b) { return __nvvm_div_approx_f(a, b); }
__CNUAS_NV void __nv_fast_sincosf(float a, float* s, float* c) { __nv_sincosf(a, s, c); }
__CNUAS_NV float __nv_frsqrt_rn(float a) { return 1 / __nv_sqrt(a); }
__CNUAS_NV float __nv_saturatef(float a) { return __nvvm_saturate_f(a); }

// Clang 19 turns its own builtins for these into casts, which round to nearest, and have no value for a NaN or for
// what does not fit.
#define __CNUAS_CONVERT(To, to, From, from, name, modifiers)                                                \
  __CNUAS_NV To __nv_##name(From a) {                                                                       \
    To result;                                                                                              \
    asm("cvt." modifiers " %0, %1;" : "=" to(result) : from(a));                                            \
    return result;                                                                                          \
  }

#define __CNUAS_TO_INTEGERS(T, r, cuda, way, type)                                                          \
  __CNUAS_CONVERT(int, "r", T, r, T##2int_##cuda, way "i.s32." type)                                        \
  __CNUAS_CONVERT(unsigned, "r", T, r, T##2uint_##cuda, way "i.u32." type)                                  \
  __CNUAS_CONVERT(long long, "l", T, r, T##2ll_##cuda, way "i.s64." type)                                   \
  __CNUAS_CONVERT(unsigned long long, "l", T, r, T##2ull_##cuda, way "i.u64." type)

// CUDA calls rounding down and up "rd" and "ru", where PTX says "rm" and "rp".
#define __CNUAS_ROUNDED(cuda, ptx)                                                                          \
  __CNUAS_NV float __nv_fadd_##cuda(float a, float b) { return __nvvm_add_##ptx##_f(a, b); }                \
  __CNUAS_NV float __nv_fsub_##cuda(float a, float b) { return __nvvm_add_##ptx##_f(a, -b); }               \
  __CNUAS_NV float __nv_fmul_##cuda(float a, float b) { return __nvvm_mul_##ptx##_f(a, b); }                \
  __CNUAS_NV float __nv_fdiv_##cuda(float a, float b) { return __nvvm_div_##ptx##_f(a, b); }                \
  __CNUAS_NV float __nv_frcp_##cuda(float a) { return __nvvm_rcp_##ptx##_f(a); }                            \
  __CNUAS_NV float __nv_fsqrt_##cuda(float a) { return __nvvm_sqrt_##ptx##_f(a); }                          \
  __CNUAS_NV float __nv_fmaf_##cuda(float a, float b, float c) { return __nvvm_fma_##ptx##_f(a, b, c); }    \
  __CNUAS_NV float __nv_fmaf_ieee_##cuda(float a, float b, float c) { return __nv_fmaf_##cuda(a, b, c); }   \
  __CNUAS_NV double __nv_dadd_##cuda(double a, double b) { return __nvvm_add_##ptx##_d(a, b); }             \
  __CNUAS_NV double __nv_dsub_##cuda(double a, double b) { return __nvvm_add_##ptx##_d(a, -b); }            \
  __CNUAS_NV double __nv_dmul_##cuda(double a, double b) { return __nvvm_mul_##ptx##_d(a, b); }             \
  __CNUAS_NV double __nv_ddiv_##cuda(double a, double b) { return __nvvm_div_##ptx##_d(a, b); }             \
  __CNUAS_NV double __nv_drcp_##cuda(double a) { return __nvvm_rcp_##ptx##_d(a); }                          \
  __CNUAS_NV double __nv_dsqrt_##cuda(double a) { return __nvvm_sqrt_##ptx##_d(a); }                        \
  __CNUAS_NV double __nv_fma_##cuda(double a, double b, double c) { return __nvvm_fma_##ptx##_d(a, b, c); } \
  __CNUAS_NV float __nv_double2float_##cuda(double a) { return __nvvm_d2f_##ptx(a); }                       \
  __CNUAS_TO_INTEGERS(float, "f", cuda, #ptx, "f32") __CNUAS_TO_INTEGERS(double, "d", cuda, #ptx, "f64")    \
  __CNUAS_CONVERT(float, "f", int, "r", int2float_##cuda, #ptx ".f32.s32")                                  \
  __CNUAS_CONVERT(float, "f", unsigned, "r", uint2float_##cuda, #ptx ".f32.u32")                            \
  __CNUAS_CONVERT(float, "f", long long, "l", ll2float_##cuda, #ptx ".f32.s64")                             \
  __CNUAS_CONVERT(float, "f", unsigned long long, "l", ull2float_##cuda, #ptx ".f32.u64")                   \
  __CNUAS_CONVERT(double, "d", long long, "l", ll2double_##cuda, #ptx ".f64.s64")                           \
  __CNUAS_CONVERT(double, "d", unsigned long long, "l", ull2double_##cuda, #ptx ".f64.u64")
__CNUAS_ROUNDED(rn, rn) __CNUAS_ROUNDED(rz, rz) __CNUAS_ROUNDED(rd, rm) __CNUAS_ROUNDED(ru, rp)

__CNUAS_NV double __nv_int2double_rn(int a) { return a; }
// clang-format on
__CNUAS_NV double __nv_uint2double_rn(unsigned a) { return a; }
__CNUAS_NV int __nv_float_as_int(float a) { return __builtin_bit_cast(int, a); }
__CNUAS_NV unsigned __nv_float_as_uint(float a) { return __builtin_bit_cast(unsigned, a); }
__CNUAS_NV float __nv_int_as_float(int a) { return __builtin_bit_cast(float, a); }
__CNUAS_NV float __nv_uint_as_float(unsigned a) { return __builtin_bit_cast(float, a); }
__CNUAS_NV unsigned long long __nv_double_as_longlong(double a) {
  return __builtin_bit_cast(unsigned long long, a);
}
__CNUAS_NV double __nv_longlong_as_double(long long a) { return __builtin_bit_cast(double, a); }
__CNUAS_NV int __nv_double2hiint(double a) { return (int)(__nv_double_as_longlong(a) >> 32); }
__CNUAS_NV int __nv_double2loint(double a) { return (int)__nv_double_as_longlong(a); }
__CNUAS_NV double __nv_hiloint2double(int high, int low) { return __nvvm_lohi_i2d(low, high); }

__CNUAS_NV int __nv_finitef(float a) { return __builtin_isfinite(a); }
__CNUAS_NV int __nv_isfinited(double a) { return __builtin_isfinite(a); }
__CNUAS_NV int __nv_isinff(float a) { return __builtin_isinf(a); }
__CNUAS_NV int __nv_isinfd(double a) { return __builtin_isinf(a); }
__CNUAS_NV int __nv_isnanf(float a) { return a != a; }
__CNUAS_NV int __nv_isnand(double a) { return a != a; }
__CNUAS_NV int __nv_signbitf(float a) { return __nv_float_as_int(a) < 0; }
__CNUAS_NV int __nv_signbitd(double a) { return __nv_double2hiint(a) < 0; }

#define __CNUAS_EXTREMES(prefix, T)                                   \
  __CNUAS_NV T __nv_##prefix##min(T a, T b) { return a < b ? a : b; } \
  __CNUAS_NV T __nv_##prefix##max(T a, T b) { return a > b ? a : b; }
__CNUAS_EXTREMES(, int)
__CNUAS_EXTREMES(u, unsigned)
__CNUAS_EXTREMES(ll, long long)
__CNUAS_EXTREMES(ull, unsigned long long)
__CNUAS_NV int __nv_abs(int a) { return a < 0 ? -(unsigned)a : a; }
__CNUAS_NV long long __nv_llabs(long long a) { return a < 0 ? -(unsigned long long)a : a; }
__CNUAS_NV int __nv_brev(int a) { return __builtin_bitreverse32(a); }
__CNUAS_NV long long __nv_brevll(long long a) { return __builtin_bitreverse64(a); }
__CNUAS_NV int __nv_byte_perm(int a, int b, int selectors) { return __nvvm_prmt(a, b, selectors & 0x7777); }
__CNUAS_NV int __nv_clz(int a) { return a == 0 ? 32 : __builtin_clz(a); }
__CNUAS_NV int __nv_clzll(long long a) { return a == 0 ? 64 : __builtin_clzll(a); }
__CNUAS_NV int __nv_ffs(int a) { return __builtin_ffs(a); }
__CNUAS_NV int __nv_ffsll(long long a) { return __builtin_ffsll(a); }
__CNUAS_NV int __nv_popc(unsigned a) { return __builtin_popcount(a); }
__CNUAS_NV int __nv_popcll(unsigned long long a) { return __builtin_popcountll(a); }
__CNUAS_NV int __nv_hadd(int a, int b) { return ((long long)a + b) >> 1; }
__CNUAS_NV int __nv_rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
__CNUAS_NV int __nv_uhadd(unsigned a, unsigned b) { return ((unsigned long long)a + b) >> 1; }
__CNUAS_NV unsigned __nv_urhadd(unsigned a, unsigned b) { return ((unsigned long long)a + b + 1) >> 1; }
__CNUAS_NV int __nv_mul24(int a, int b) { return __nvvm_mul24_i(a, b); }
__CNUAS_NV unsigned __nv_umul24(unsigned a, unsigned b) { return __nvvm_mul24_ui(a, b); }
__CNUAS_NV int __nv_mulhi(int a, int b) { return __nvvm_mulhi_i(a, b); }
__CNUAS_NV unsigned __nv_umulhi(unsigned a, unsigned b) { return __nvvm_mulhi_ui(a, b); }
__CNUAS_NV long long __nv_mul64hi(long long a, long long b) { return __nvvm_mulhi_ll(a, b); }
__CNUAS_NV unsigned long long __nv_umul64hi(unsigned long long a, unsigned long long b) {
  return __nvvm_mulhi_ull(a, b);
}
__CNUAS_NV int __nv_sad(int a, int b, int c) { return __nvvm_sad_i(a, b, c); }
__CNUAS_NV unsigned __nv_usad(unsigned a, unsigned b, unsigned c) { return __nvvm_sad_ui(a, b, c); }
