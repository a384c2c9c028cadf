#pragma once

#include <cstdint>

#include "os/fd.h"

namespace cnuas::lab {

// The /16 that a lab's addresses are in.
struct SubnetClaim {
  std::uint32_t base = 0;  // host order
  os::Fd holder;           // nobody else gets the subnet while this is open
};

inline constexpr std::uint32_t kSubnetMask = 0xFFFF'0000;
// Exists only on a lab's emulated wire, so every lab can have it.
inline constexpr std::uint32_t kWireSubnet = 10 << 24 | 42 << 16;

// 127.42.0.0, or the next that no lab of any user has, and in which no server has been left. Two labs that
// shared loopback addresses would connect their programs to one another without a sign. Throws Failure if
// none is left.
SubnetClaim claim_loopback_subnet();

}  // namespace cnuas::lab
