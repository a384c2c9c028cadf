#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

namespace cnuas {

using Bytes = std::span<const std::uint8_t>;
using MutableBytes = std::span<std::uint8_t>;

// Network byte order. `Width` is for odd sizes, such as 24-bit fields. The caller checks the bounds.
template <typename Unsigned, std::size_t Width = sizeof(Unsigned)>
constexpr Unsigned load_big_endian(const std::uint8_t* from) {
  std::uint64_t value = 0;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < Width; ++i) value = value << 8 | from[i];
  return static_cast<Unsigned>(value);
}

template <std::size_t Width>
constexpr void store_big_endian(std::uint8_t* to, std::uint64_t value) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < Width; ++i) to[i] = static_cast<std::uint8_t>(value >> (8 * (Width - 1 - i)));
}

template <typename Plain>
Bytes bytes_of(const Plain& value) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

template <typename Plain>
MutableBytes mutable_bytes_of(Plain& value) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  return {reinterpret_cast<std::uint8_t*>(&value), sizeof value};
}

}  // namespace cnuas
