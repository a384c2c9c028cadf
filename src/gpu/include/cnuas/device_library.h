// What device code can call. Clang's own headers declare most of CUDA's device functions in terms of a
// library whose names begin with __nv_, and maths.h is our version of that library.
#pragma once

// The order matters: device overloads must be declared before the C++ library's headers name them.
// clang-format off
#include <__clang_cuda_math_forward_declares.h>
#include <stddef.h>
extern "C" {
__device__ int printf(const char* format, ...);
__device__ int vprintf(const char* format, const char* arguments);
__device__ void* malloc(size_t bytes) __attribute__((nothrow, malloc));
__device__ void free(void* pointer) __attribute__((nothrow));
__device__ void __assertfail(const char* text, const char* file, unsigned line, const char* function, size_t character_bytes);
}
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <cmath>
#include <cstdlib>
#include <new>
#include <type_traits>
#include "../cuda.h"
#include "indices.h"
#include <__clang_cuda_libdevice_declares.h>
#include "maths.h"
#include "special_functions.h"
#include <__clang_cuda_device_functions.h>
#include <__clang_cuda_math.h>
#include <__clang_cuda_cmath.h>
#include "float_overloads.h"
#include "address_spaces.h"
// LLVM cannot emit the old shuffles for this architecture, so they become the new ones.
#define __nvvm_shfl_idx_i32(...) __nvvm_shfl_sync_idx_i32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_idx_f32(...) __nvvm_shfl_sync_idx_f32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_up_i32(...) __nvvm_shfl_sync_up_i32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_up_f32(...) __nvvm_shfl_sync_up_f32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_down_i32(...) __nvvm_shfl_sync_down_i32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_down_f32(...) __nvvm_shfl_sync_down_f32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_bfly_i32(...) __nvvm_shfl_sync_bfly_i32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_bfly_f32(...) __nvvm_shfl_sync_bfly_f32(__nvvm_activemask(), __VA_ARGS__)
#include <__clang_cuda_intrinsics.h>
#include <__clang_cuda_complex_builtins.h>
// clang-format on

extern "C" __CNUAS_DEVICE void __assert_fail(const char* text, const char* file, unsigned line,
                                             const char* function) {
  __assertfail(text, file, line, function, 1);
}

// The host's copies of __managed__ variables are the only ones, and the runtime knows them by their section.
// It is told of that before the file registers its variables.
extern "C" __attribute__((weak, visibility("hidden"))) char __start_cnuas_managed[], __stop_cnuas_managed[];
__attribute__((constructor(101))) static void __cnuas_register_managed() {
  __cnuasRegisterManagedSection(__start_cnuas_managed, __stop_cnuas_managed);
}

// With -rdc, cnuas-cc tells the host's linker what the device code defines and needs.
#if defined(__CNUAS_DEVICE_SYMBOLS)
asm(".include \"" __CNUAS_DEVICE_SYMBOLS "\"");
#endif

// With nvcc, host code has min and max too.
template <class T>
__CNUAS_ANYWHERE T __cnuas_min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
__CNUAS_ANYWHERE T __cnuas_max(T a, T b) {
  return b > a ? b : a;
}
#define __CNUAS_MIN_MAX(where, prefix, suffix, Result, A, B)                       \
  where Result min(A a, B b) { return prefix##min##suffix((Result)a, (Result)b); } \
  where Result max(A a, B b) { return prefix##max##suffix((Result)a, (Result)b); }
#define __CNUAS_MIXED_MIN_MAX(prefix, Wide, Other)                      \
  __CNUAS_MIN_MAX(static __CNUAS_ANYWHERE, prefix, , Wide, Wide, Wide)  \
  __CNUAS_MIN_MAX(static __CNUAS_ANYWHERE, prefix, , Wide, Wide, Other) \
  __CNUAS_MIN_MAX(static __CNUAS_ANYWHERE, prefix, , Wide, Other, Wide)
__CNUAS_MIN_MAX(static inline __host__, __cnuas_, , int, int, int)
__CNUAS_MIN_MAX(static __CNUAS_ANYWHERE, __cnuas_, , long, long, long)
__CNUAS_MIN_MAX(static __CNUAS_ANYWHERE, __cnuas_, , long long, long long, long long)
__CNUAS_MIN_MAX(static __CNUAS_ANYWHERE, __builtin_f, f, float, float, float)
__CNUAS_MIXED_MIN_MAX(__cnuas_, unsigned, int)
__CNUAS_MIXED_MIN_MAX(__cnuas_, unsigned long, long)
__CNUAS_MIXED_MIN_MAX(__cnuas_, unsigned long long, long long)
__CNUAS_MIXED_MIN_MAX(__builtin_f, double, float)
static inline __host__ float rsqrtf(float x) { return 1 / sqrtf(x); }
static inline __host__ double rsqrt(double x) { return 1 / sqrt(x); }

// Every atomic is atomic for the whole system, so the three scopes are alike.
#define __CNUAS_ATOMIC(name, T, parameters, ...)            \
  __CNUAS_DEVICE T name parameters { __VA_ARGS__; }         \
  __CNUAS_DEVICE T name##_block parameters { __VA_ARGS__; } \
  __CNUAS_DEVICE T name##_system parameters { __VA_ARGS__; }
#define __CNUAS_FETCH(name, builtin, T) \
  __CNUAS_ATOMIC(name, T, (T * at, T value), return builtin(at, value, __ATOMIC_RELAXED))
#define __CNUAS_INTEGER_ATOMICS(T)                                                                  \
  __CNUAS_FETCH(atomicAdd, __atomic_fetch_add, T)                                                   \
  __CNUAS_FETCH(atomicSub, __atomic_fetch_sub, T)                                                   \
  __CNUAS_FETCH(atomicMin, __atomic_fetch_min, T)                                                   \
  __CNUAS_FETCH(atomicMax, __atomic_fetch_max, T)                                                   \
  __CNUAS_FETCH(atomicAnd, __atomic_fetch_and, T)                                                   \
  __CNUAS_FETCH(atomicOr, __atomic_fetch_or, T)                                                     \
  __CNUAS_FETCH(atomicXor, __atomic_fetch_xor, T)                                                   \
  __CNUAS_FETCH(atomicExch, __atomic_exchange_n, T)                                                 \
  __CNUAS_ATOMIC(                                                                                   \
      atomicCAS, T, (T * at, T expected, T value),                                                  \
      __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
      return expected)
__CNUAS_INTEGER_ATOMICS(int)
__CNUAS_INTEGER_ATOMICS(unsigned)
__CNUAS_INTEGER_ATOMICS(long long)
__CNUAS_INTEGER_ATOMICS(unsigned long long)
__CNUAS_ATOMIC(atomicAdd, float, (float* at, float value), return __nvvm_atom_add_gen_f(at, value))
__CNUAS_ATOMIC(atomicAdd, double, (double* at, double value), return __nvvm_atom_add_gen_d(at, value))
__CNUAS_ATOMIC(atomicInc, unsigned, (unsigned* at, unsigned top), return __nvvm_atom_inc_gen_ui(at, top))
__CNUAS_ATOMIC(atomicDec, unsigned, (unsigned* at, unsigned top), return __nvvm_atom_dec_gen_ui(at, top))
__CNUAS_ATOMIC(atomicExch, float, (float* at, float value),
               return __int_as_float(atomicExch((int*)at, __float_as_int(value))))

#define __CNUAS_REDUCE(name, T, type)                                                                \
  __CNUAS_DEVICE T __reduce_##name##_sync(unsigned mask, T value) {                                  \
    asm volatile("redux.sync." #name "." #type " %0, %0, %1;" : "+r"(value) : "r"(mask) : "memory"); \
    return value;                                                                                    \
  }
// Clang has its own for sm_80, and for the host's pass over the file.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
__CNUAS_REDUCE(add, unsigned, u32)
__CNUAS_REDUCE(min, unsigned, u32)
__CNUAS_REDUCE(max, unsigned, u32)
__CNUAS_REDUCE(and, unsigned, b32)
__CNUAS_REDUCE(or, unsigned, b32)
__CNUAS_REDUCE(xor, unsigned, b32)
__CNUAS_REDUCE(min, int, s32)
__CNUAS_REDUCE(max, int, s32)
#endif

__CNUAS_DEVICE unsigned short atomicCAS(unsigned short* at, unsigned short expected, unsigned short value) {
  asm volatile("atom.cas.b16 %0, [%1], %2, %3;"
               : "=h"(value)
               : "l"(at), "h"(expected), "h"(value)
               : "memory");
  return value;
}

#define __CNUAS_DOT(name, instruction, T, Left, Right)                    \
  __CNUAS_DEVICE T name(T a, T b, T sum) {                                \
    asm(instruction " %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));     \
    return sum;                                                           \
  }                                                                       \
  __CNUAS_DEVICE T name(Left a, Right b, T sum) {                         \
    return name(__builtin_bit_cast(T, a), __builtin_bit_cast(T, b), sum); \
  }
__CNUAS_DOT(__dp4a, "dp4a.s32.s32", int, char4, char4)
__CNUAS_DOT(__dp4a, "dp4a.u32.u32", unsigned, uchar4, uchar4)
__CNUAS_DOT(__dp2a_lo, "dp2a.lo.s32.s32", int, short2, char4)
__CNUAS_DOT(__dp2a_lo, "dp2a.lo.u32.u32", unsigned, ushort2, uchar4)
__CNUAS_DOT(__dp2a_hi, "dp2a.hi.s32.s32", int, short2, char4)
__CNUAS_DOT(__dp2a_hi, "dp2a.hi.u32.u32", unsigned, ushort2, uchar4)

__CNUAS_DEVICE void __nanosleep(unsigned nanoseconds) {
  asm volatile("nanosleep.u32 %0;" ::"r"(nanoseconds));
}

// There is no cache to give hints to.
#define __CNUAS_HINTED(load, store)               \
  template <class T>                              \
  __CNUAS_DEVICE T load(const T* from) {          \
    return *from;                                 \
  }                                               \
  template <class T, class Value>                 \
  __CNUAS_DEVICE void store(T* to, Value value) { \
    *to = value;                                  \
  }
__CNUAS_HINTED(__ldca, __stwb)
__CNUAS_HINTED(__ldcg, __stcg)
__CNUAS_HINTED(__ldcs, __stcs)
__CNUAS_HINTED(__ldlu, __stwt)
template <class T>
__CNUAS_DEVICE T __ldcv(const T* from) {
  __nanosleep(0);  // the thread may be waiting for another's write
  asm volatile("" ::: "memory");
  return *from;
}
