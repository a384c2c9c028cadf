#pragma once

#include <cstdint>

namespace cnuas::gpu {

// The device's own addresses are not canonical on any 64-bit processor, so the host faults if it follows
// one. Each state space has a range to itself, which makes PTX's generic addresses the only kind.
inline constexpr std::uint64_t kGlobalBase = 0x1000'0000'0000'0000;
inline constexpr std::uint64_t kGlobalBytesPerDevice = std::uint64_t{1} << 55;
inline constexpr unsigned kMaxDevices = 32;
inline constexpr std::uint64_t kSharedBase = 0x2000'0000'0000'0000;
inline constexpr std::uint64_t kLocalBase = 0x3000'0000'0000'0000;
inline constexpr std::uint64_t kParameterBase = 0x4000'0000'0000'0000;
inline constexpr std::uint64_t kFunctionBase = 0x5000'0000'0000'0000;

// Each __shared__ variable lies in the middle of a slot of its own, so that an overrun is caught even if it
// is small. Slot 0 is dynamic shared memory. All the slots fit in the 32 bits that PTX may keep of an
// address.
inline constexpr std::uint64_t kSharedSlotBytes = 1 << 19;
inline constexpr std::uint64_t kSharedSlots = (std::uint64_t{1} << 32) / kSharedSlotBytes;

}  // namespace cnuas::gpu
