// Cooperative groups within one block: the block itself, and tiles of up to a warp.
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

struct thread_block {
  static __CNUAS_DEVICE void sync() { __syncthreads(); }
  static __CNUAS_DEVICE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static __CNUAS_DEVICE unsigned num_threads() { return size(); }
  static __CNUAS_DEVICE unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static __CNUAS_DEVICE dim3 group_index() { return blockIdx; }
  static __CNUAS_DEVICE dim3 thread_index() { return threadIdx; }
  static __CNUAS_DEVICE dim3 group_dim() { return blockDim; }
};

template <unsigned Size, class Parent = void>
struct thread_block_tile {
  static_assert(Size <= 32 && (Size & (Size - 1)) == 0, "a tile has 1, 2, 4, 8, 16 or 32 threads");

  static __CNUAS_DEVICE constexpr unsigned size() { return Size; }
  static __CNUAS_DEVICE constexpr unsigned num_threads() { return Size; }
  static __CNUAS_DEVICE unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  __CNUAS_DEVICE unsigned meta_group_rank() const { return thread_block::thread_rank() % parent_size / Size; }
  __CNUAS_DEVICE unsigned meta_group_size() const { return (parent_size + Size - 1) / Size; }
  static __CNUAS_DEVICE void sync() { __syncwarp(mask()); }
  static __CNUAS_DEVICE int any(int truth) { return __any_sync(mask(), truth); }
  static __CNUAS_DEVICE int all(int truth) { return __all_sync(mask(), truth); }
  static __CNUAS_DEVICE unsigned ballot(int truth) { return __ballot_sync(mask(), truth) >> first_lane(); }
  template <class T>
  static __CNUAS_DEVICE T shfl(T value, int rank) {
    return __shfl_sync(mask(), value, rank, Size);
  }
  template <class T>
  static __CNUAS_DEVICE T shfl_up(T value, unsigned distance) {
    return __shfl_up_sync(mask(), value, distance, Size);
  }
  template <class T>
  static __CNUAS_DEVICE T shfl_down(T value, unsigned distance) {
    return __shfl_down_sync(mask(), value, distance, Size);
  }
  template <class T>
  static __CNUAS_DEVICE T shfl_xor(T value, unsigned bits) {
    return __shfl_xor_sync(mask(), value, bits, Size);
  }

  static __CNUAS_DEVICE unsigned first_lane() { return thread_block::thread_rank() % 32 / Size * Size; }
  static __CNUAS_DEVICE unsigned mask() { return ~0U >> (32 - Size) << first_lane(); }

  unsigned parent_size;
};

__CNUAS_DEVICE thread_block this_thread_block() { return {}; }

template <unsigned Size, class Parent>
__CNUAS_DEVICE thread_block_tile<Size> tiled_partition(const Parent& parent) {
  return {parent.size()};
}

template <class Group>
__CNUAS_DEVICE void sync(const Group& group) {
  group.sync();
}

}  // namespace cooperative_groups
