// threadIdx and its kin. Each is an empty object whose x, y and z read a register, and which converts to a
// vector.
#pragma once

// clang-format off
#define __CNUAS_AXIS(source, axis)                                                                          \
  static __CNUAS_DEVICE unsigned read_##axis() { return __nvvm_read_ptx_sreg_##source##_##axis(); }         \
  __declspec(property(get = read_##axis)) unsigned axis;
#define __CNUAS_INDEX(name, source)                                                                         \
  struct __cnuas_##name {                                                                                   \
    __CNUAS_AXIS(source, x) __CNUAS_AXIS(source, y) __CNUAS_AXIS(source, z)                                 \
    __CNUAS_DEVICE operator dim3() const { return dim3(x, y, z); }                                          \
    __CNUAS_DEVICE operator uint3() const { return uint3{x, y, z}; }                                        \
  };                                                                                                        \
  constexpr __cnuas_##name name{};
// clang-format on

__CNUAS_INDEX(threadIdx, tid)
__CNUAS_INDEX(blockIdx, ctaid)
__CNUAS_INDEX(blockDim, ntid)
__CNUAS_INDEX(gridDim, nctaid)
constexpr int warpSize = 32;
