// CUDA's qualifiers and its small vectors, for device code, C++ and C.
#pragma once
#define __VECTOR_TYPES_H__

#if defined(__CUDA__)
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __grid_constant__
#if defined(__CUDA_ARCH__)
#define __managed__ __device__
#else
#define __managed__ __device__ __attribute__((section("cnuas_managed")))
#endif
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __managed__
#define __launch_bounds__(...)
#endif
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define CUDARTAPI
#define CUDART_CB

// Without debug information of their own, these functions report their caller's line in a fault.
#if defined(__CUDA__)
#define __CNUAS_DEVICE __device__ inline __attribute__((always_inline, nodebug))
#define __CNUAS_ANYWHERE __host__ __CNUAS_DEVICE
#elif defined(__cplusplus)
#define __CNUAS_ANYWHERE inline
#else
#define __CNUAS_ANYWHERE static inline
#endif

// clang-format off
#define __CNUAS_VECTORS(name, T)                                                                            \
  typedef struct name##1 { T x; } name##1;                                                                  \
  typedef struct __align__(2 * sizeof(T)) name##2 { T x, y; } name##2;                                      \
  typedef struct name##3 { T x, y, z; } name##3;                                                            \
  typedef struct __align__(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; } name##4;           \
  __CNUAS_ANYWHERE name##1 make_##name##1(T x) { name##1 v = {x}; return v; }                               \
  __CNUAS_ANYWHERE name##2 make_##name##2(T x, T y) { name##2 v = {x, y}; return v; }                       \
  __CNUAS_ANYWHERE name##3 make_##name##3(T x, T y, T z) { name##3 v = {x, y, z}; return v; }               \
  __CNUAS_ANYWHERE name##4 make_##name##4(T x, T y, T z, T w) { name##4 v = {x, y, z, w}; return v; }
// clang-format on

__CNUAS_VECTORS(char, signed char)
__CNUAS_VECTORS(uchar, unsigned char)
__CNUAS_VECTORS(short, short)
__CNUAS_VECTORS(ushort, unsigned short)
__CNUAS_VECTORS(int, int)
__CNUAS_VECTORS(uint, unsigned)
__CNUAS_VECTORS(long, long)
__CNUAS_VECTORS(ulong, unsigned long)
__CNUAS_VECTORS(longlong, long long)
__CNUAS_VECTORS(ulonglong, unsigned long long)
__CNUAS_VECTORS(float, float)
__CNUAS_VECTORS(double, double)
#undef __CNUAS_VECTORS

typedef struct dim3 {
  unsigned x, y, z;
#if defined(__cplusplus)
  __host__ __device__ constexpr dim3(unsigned along_x = 1, unsigned along_y = 1, unsigned along_z = 1)
      : x(along_x), y(along_y), z(along_z) {}
  __host__ __device__ constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  __host__ __device__ constexpr operator uint3() const { return uint3{x, y, z}; }
#endif
} dim3;
