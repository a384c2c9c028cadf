#pragma once

#include <cstdint>

namespace cnuas::rdma {

// What Endace's Extensible Record Format puts before each frame.
struct ErfHeader {
  static constexpr std::uint8_t kEthernet = 2;  // two bytes of padding come before the frame
  static constexpr std::uint8_t kInfiniBand = 21;
  static constexpr std::uint8_t kExtended =
      0x80;  // in `type`, and in each extension: eight more bytes follow
  static constexpr std::uint8_t kVaryingLength = 0x04;

  std::uint64_t timestamp = 0;  // little-endian seconds, with 32 bits of fraction; the rest is big-endian
  std::uint8_t type = 0;
  std::uint8_t flags = 0;
  std::uint16_t record_size = 0;
  std::uint16_t losses = 0;
  std::uint16_t frame_size = 0;
};
static_assert(sizeof(ErfHeader) == 16);

}  // namespace cnuas::rdma
