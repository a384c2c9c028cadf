#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace cnuas {

// RFC 1071, with `sum` for a pseudo-header. Over bytes that hold a right checksum the result is 0.
inline std::uint16_t internet_checksum(Bytes bytes, std::uint64_t sum = 0) {
  std::size_t i = 0;
  for (; i + 4 <= bytes.size(); i += 4) sum += load_big_endian<std::uint32_t>(&bytes[i]);
  for (; i < bytes.size(); ++i) sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
  while (sum > 0xFFFF) sum = (sum & 0xFFFF) + (sum >> 16);
  return static_cast<std::uint16_t>(~sum);
}

}  // namespace cnuas
