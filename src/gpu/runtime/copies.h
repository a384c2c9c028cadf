// Copies and memsets of any shape: their checks, their place in streams, and whether the caller waits.
#pragma once

#include <optional>

#include "gpu/runtime/runtime.h"

namespace cnuas::gpu::runtime {

inline constexpr std::uint64_t kPitchAlignment = 512;
inline constexpr std::uint64_t kMaxPitch = INT32_MAX;

// Where the rows of a copy or a memset are.
struct Rows {
  const void* first = nullptr;
  std::uint64_t pitch = 0;
  std::uint64_t per_slice = 0;  // 0 if there is only one
  std::uint64_t x = 0, y = 0;   // how far into its row and its slice `first` is
};

// CUDA checks nothing else of a call that has no bytes to move.
inline bool is_empty(const cudaExtent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

// The stream of an ...Async call. The other calls have none, and use the default stream.
using Asynchronous = std::optional<cudaStream_t>;

void copy_rows(const Rows& to, const Rows& from, const cudaExtent& extent, cudaMemcpyKind kind,
               Asynchronous stream = std::nullopt);
void fill_rows(const Rows& to, int value, const cudaExtent& extent, Asynchronous stream = std::nullopt);

inline void copy_bytes(void* to, const void* from, std::uint64_t bytes, cudaMemcpyKind kind,
                       Asynchronous stream = std::nullopt) {
  copy_rows({to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, stream);
}

}  // namespace cnuas::gpu::runtime
