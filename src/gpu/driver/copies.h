// Copies and memsets of any shape: their checks, their place in streams, and whether the caller waits.
#pragma once

#include <optional>

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

inline constexpr std::uint64_t kPitchAlignment = 512;
inline constexpr std::uint64_t kMaxPitch = INT32_MAX;

// CUDA checks nothing else of a call that has no bytes to move.
inline bool is_empty(const cudaExtent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

// The stream of an ...Async call. The other calls have none, and use the default stream.
using Asynchronous = std::optional<cudaStream_t>;

void copy_rows(const Rows& to, const Rows& from, const cudaExtent& extent, cudaMemcpyKind kind,
               Asynchronous stream = std::nullopt);
void fill_rows(const Rows& to, int value, const cudaExtent& extent, Asynchronous stream = std::nullopt);
// The width is a whole number of the pattern.
void fill_rows(const Rows& to, std::span<const std::byte> pattern, const cudaExtent& extent,
               Asynchronous stream);

// Refuses memory that is not all within one allocation, or that is the host's though said to be the device's.
End checked_end(const Rows& rows, const cudaExtent& extent, bool said_device, const char* role);
Copy checked_copy(const Rows& to, const Rows& from, const cudaExtent& extent, cudaMemcpyKind kind);
Fill checked_fill(const Rows& to, std::span<const std::byte> pattern, const cudaExtent& extent);

inline void copy_bytes(void* to, const void* from, std::uint64_t bytes, cudaMemcpyKind kind,
                       Asynchronous stream = std::nullopt) {
  copy_rows({to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, stream);
}

}  // namespace cnuas::gpu::driver
