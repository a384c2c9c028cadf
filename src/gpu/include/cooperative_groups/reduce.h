#pragma once

#include "../cooperative_groups.h"

#if defined(__CUDA__)
namespace cooperative_groups {

#define __CNUAS_COMBINER(name, expression)                             \
  template <class T>                                                   \
  struct name {                                                        \
    __CNUAS_DEVICE T operator()(T a, T b) const { return expression; } \
  };
__CNUAS_COMBINER(plus, a + b)
__CNUAS_COMBINER(less, b < a ? b : a)
__CNUAS_COMBINER(greater, a < b ? b : a)
__CNUAS_COMBINER(bit_and, a& b)
__CNUAS_COMBINER(bit_or, a | b)
__CNUAS_COMBINER(bit_xor, a ^ b)

template <class Group, class T, class Combine = plus<T>>
__CNUAS_DEVICE T inclusive_scan(const Group& group, T value, Combine combine = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T earlier = group.shfl_up(value, distance);
    if (group.thread_rank() >= distance) value = combine(earlier, value);
  }
  return value;
}

template <class Group, class T, class Combine = plus<T>>
__CNUAS_DEVICE T exclusive_scan(const Group& group, T value, Combine combine = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() == 0 ? T() : earlier;
}

template <class T, class Combine>
__CNUAS_DEVICE T reduce(const coalesced_group& group, T value, Combine combine) {
  return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

template <unsigned Size, class Parent, class T, class Combine>
__CNUAS_DEVICE T reduce(const thread_block_tile<Size, Parent>& tile, T value, Combine combine) {
  const thread_block_tile<(Size < 32 ? Size : 32)> warp(Size);
  for (unsigned distance = warp.size() / 2; distance > 0; distance /= 2)
    value = combine(value, details::shuffle(warp.mask(), value, details::lane() ^ distance));
  if (Size <= 32) return value;

  __shared__ __align__(16) char room[32 * sizeof(T)];
  T* const of_warps = reinterpret_cast<T*>(room) + details::block_rank() / Size * (Size / 32);
  of_warps[tile.thread_rank() / 32] = value;
  tile.sync();
  value = of_warps[0];
  for (unsigned index = 1; index < Size / 32; ++index) value = combine(value, of_warps[index]);
  tile.sync();
  return value;
}

}  // namespace cooperative_groups
#endif
