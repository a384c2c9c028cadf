// The checksums on the wire. Both CRCs go out low byte first, unlike every other field.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace cnuas::rdma {

// The Ethernet CRC-32, which the ICRC uses. `so_far` continues an earlier result.
std::uint32_t crc32(Bytes bytes, std::uint32_t so_far = 0);

// InfiniBand's link CRC, the VCRC: polynomial 0x100B, reflected, starting from and inverted by 0xFFFF.
std::uint16_t crc16(Bytes bytes);

// A way to run bytes through the register of crc16() or crc32(), which is a State.
template <typename State>
struct CrcMethod {
  std::string_view name;
  State (*advance)(State, Bytes);
};

// Those that this processor can run, from the portable one to the fastest.
template <typename State>
std::vector<CrcMethod<State>> crc_methods();

}  // namespace cnuas::rdma
