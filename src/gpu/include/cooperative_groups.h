// Cooperative groups: the grid, a block, its tiles, and any set of a warp's lanes.
#pragma once

#include "cuda_runtime.h"

#if defined(__CUDA__)
namespace cooperative_groups {
namespace details {

__CNUAS_DEVICE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
__CNUAS_DEVICE unsigned block_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__CNUAS_DEVICE unsigned lane() { return __nvvm_read_ptx_sreg_laneid(); }

// Gives another lane's value, of any type.
template <class T>
__CNUAS_DEVICE T shuffle(unsigned mask, T value, unsigned from_lane) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof value);
  for (unsigned& word : words) word = __shfl_sync(mask, word, from_lane);
  __builtin_memcpy(&value, words, sizeof value);
  return value;
}

// What groups within a warp can do. `Group` tells its mask, its ranks and the lane of each.
template <class Group>
struct Lanes {
  __CNUAS_DEVICE void sync() const { __syncwarp(self().mask()); }
  __CNUAS_DEVICE unsigned num_threads() const { return self().size(); }
  __CNUAS_DEVICE int any(int truth) const { return __any_sync(self().mask(), truth); }
  __CNUAS_DEVICE int all(int truth) const { return __all_sync(self().mask(), truth); }
  __CNUAS_DEVICE unsigned ballot(int truth) const { return by_rank(__ballot_sync(self().mask(), truth)); }
  template <class T>
  __CNUAS_DEVICE unsigned match_any(T value) const {
    return by_rank(__match_any_sync(self().mask(), value));
  }
  template <class T>
  __CNUAS_DEVICE T shfl(T value, unsigned rank) const {
    return shuffle(self().mask(), value, self().lane_of(rank % self().size()));
  }
  template <class T>
  __CNUAS_DEVICE T shfl_up(T value, unsigned distance) const {
    return from_rank_or_own(value, self().thread_rank() - distance);
  }
  template <class T>
  __CNUAS_DEVICE T shfl_down(T value, unsigned distance) const {
    return from_rank_or_own(value, self().thread_rank() + distance);
  }
  template <class T>
  __CNUAS_DEVICE T shfl_xor(T value, unsigned bits) const {
    return from_rank_or_own(value, self().thread_rank() ^ bits);
  }

 private:
  __CNUAS_DEVICE const Group& self() const { return static_cast<const Group&>(*this); }
  template <class T>
  __CNUAS_DEVICE T from_rank_or_own(T value, unsigned rank) const {
    return shfl(value, rank < self().size() ? rank : self().thread_rank());
  }
  __CNUAS_DEVICE unsigned by_rank(unsigned lanes) const {
    unsigned ranks = 0;
    for (unsigned rank = 0; rank < self().size(); ++rank)
      ranks |= (lanes >> self().lane_of(rank) & 1) << rank;
    return ranks;
  }
};

}  // namespace details

// A block, or some lanes of a warp, chosen at run time.
struct thread_group {
  __CNUAS_DEVICE unsigned size() const { return lanes == 0 ? details::block_size() : __popc(lanes); }
  __CNUAS_DEVICE unsigned num_threads() const { return size(); }
  __CNUAS_DEVICE unsigned thread_rank() const {
    return lanes == 0 ? details::block_rank() : __popc(lanes & __nvvm_read_ptx_sreg_lanemask_lt());
  }
  __CNUAS_DEVICE void sync() const { lanes == 0 ? __syncthreads() : __syncwarp(lanes); }

  unsigned lanes;  // 0 for the block
};

struct thread_block {
  static __CNUAS_DEVICE void sync() { __syncthreads(); }
  static __CNUAS_DEVICE unsigned size() { return details::block_size(); }
  static __CNUAS_DEVICE unsigned num_threads() { return size(); }
  static __CNUAS_DEVICE unsigned thread_rank() { return details::block_rank(); }
  static __CNUAS_DEVICE dim3 group_index() { return blockIdx; }
  static __CNUAS_DEVICE dim3 thread_index() { return threadIdx; }
  static __CNUAS_DEVICE dim3 group_dim() { return blockDim; }
  static __CNUAS_DEVICE dim3 dim_threads() { return blockDim; }
  __CNUAS_DEVICE operator thread_group() const { return {0}; }
};

struct coalesced_group : details::Lanes<coalesced_group> {
  __CNUAS_DEVICE explicit coalesced_group(unsigned members) : lanes(members) {}
  __CNUAS_DEVICE unsigned mask() const { return lanes; }
  __CNUAS_DEVICE unsigned size() const { return __popc(lanes); }
  __CNUAS_DEVICE unsigned thread_rank() const { return thread_group{lanes}.thread_rank(); }
  __CNUAS_DEVICE unsigned lane_of(unsigned rank) const {
    unsigned left = lanes;
    while (rank-- > 0) left &= left - 1;
    return __ffs(left) - 1;
  }
  __CNUAS_DEVICE operator thread_group() const { return {lanes}; }

  unsigned lanes;
};

template <unsigned Size, class Parent = void>
struct thread_block_tile : details::Lanes<thread_block_tile<Size, Parent>> {
  static_assert(Size != 0 && Size <= 1024 && (Size & (Size - 1)) == 0, "a tile's size is a power of two");

  __CNUAS_DEVICE explicit thread_block_tile(unsigned of_parent) : parent_size(of_parent) {}
  template <class Other>
  __CNUAS_DEVICE thread_block_tile(const thread_block_tile<Size, Other>& other)
      : parent_size(other.parent_size) {}

  static __CNUAS_DEVICE constexpr unsigned size() { return Size; }
  static __CNUAS_DEVICE constexpr unsigned num_threads() { return Size; }
  static __CNUAS_DEVICE unsigned thread_rank() { return details::block_rank() % Size; }
  __CNUAS_DEVICE unsigned meta_group_rank() const { return details::block_rank() % parent_size / Size; }
  __CNUAS_DEVICE unsigned meta_group_size() const { return (parent_size + Size - 1) / Size; }
  // The device has 16 barriers beyond CUDA's own, which is one for each tile of several warps.
  static __CNUAS_DEVICE void sync() {
    Size <= 32 ? __syncwarp(warp_mask()) : __barrier_sync_count(16 + details::block_rank() / Size, Size);
  }
  static __CNUAS_DEVICE unsigned mask() {
    static_assert(Size <= 32, "a tile of several warps has only sync and reduce");
    return warp_mask();
  }
  static __CNUAS_DEVICE unsigned lane_of(unsigned rank) { return details::lane() / Size * Size + rank; }
  __CNUAS_DEVICE operator thread_group() const { return {mask()}; }
  __CNUAS_DEVICE operator coalesced_group() const { return coalesced_group(mask()); }

  unsigned parent_size;

 private:
  static __CNUAS_DEVICE unsigned warp_mask() { return ~0U >> (Size < 32 ? 32 - Size : 0) << lane_of(0); }
};

struct grid_group {
  static __CNUAS_DEVICE unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
  static __CNUAS_DEVICE unsigned long long block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __CNUAS_DEVICE unsigned long long size() { return num_blocks() * details::block_size(); }
  static __CNUAS_DEVICE unsigned long long num_threads() { return size(); }
  static __CNUAS_DEVICE unsigned long long thread_rank() {
    return block_rank() * details::block_size() + details::block_rank();
  }
  static __CNUAS_DEVICE dim3 block_index() { return blockIdx; }
  static __CNUAS_DEVICE dim3 group_dim() { return gridDim; }
  static __CNUAS_DEVICE dim3 dim_blocks() { return gridDim; }
  static __CNUAS_DEVICE bool is_valid() { return num_blocks() <= __nvvm_read_ptx_sreg_nsmid(); }

  // Cooperative kernels take turns, so one counter serves them all.
  static __CNUAS_DEVICE void sync() {
    static __device__ unsigned arrived, round;
    if (!is_valid()) {
      __assertfail("the grid was launched by cudaLaunchCooperativeKernel", __FILE__, __LINE__, "grid.sync()",
                   1);
    }
    __syncthreads();
    if (details::block_rank() == 0) {
      const unsigned before = atomicOr(&round, 0);
      if (atomicInc(&arrived, num_blocks() - 1) == num_blocks() - 1) atomicAdd(&round, 1);
      while (*static_cast<volatile unsigned*>(&round) == before) continue;
    }
    __syncthreads();
  }
};

// Tiles of several warps need no room from the program here.
template <unsigned... Sizes>
struct block_tile_memory {};

__CNUAS_DEVICE grid_group this_grid() { return {}; }
__CNUAS_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned... Sizes>
__CNUAS_DEVICE thread_block this_thread_block(block_tile_memory<Sizes...>&) {
  return {};
}
__CNUAS_DEVICE thread_block_tile<1> this_thread() { return thread_block_tile<1>(details::block_size()); }
__CNUAS_DEVICE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <unsigned Size, class Parent>
__CNUAS_DEVICE thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent.size());
}
template <class Label>
__CNUAS_DEVICE coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  return coalesced_group(__match_any_sync(parent.lanes, label));
}
__CNUAS_DEVICE coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  return labeled_partition(parent, side);
}
__CNUAS_DEVICE coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  return labeled_partition(coalesced_group(parent.lanes != 0 ? parent.lanes : ~0U),
                           parent.thread_rank() / size);
}

template <class Group>
__CNUAS_DEVICE void sync(const Group& group) {
  group.sync();
}

}  // namespace cooperative_groups
#endif
