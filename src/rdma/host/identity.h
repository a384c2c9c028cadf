// What an adapter says about itself, the same through sysfs and through uverbs.
#pragma once

#include <cstdint>

#include "rdma/nic/nic_port.h"

namespace cnuas::rdma::host {

// A nominal 100 Gb/s, in the codes of ibv_port_attr. Nothing is paced to it.
inline constexpr std::uint8_t kWidth4x = 2;
inline constexpr std::uint8_t kSpeedEdr = 32;
inline constexpr char kRateText[] = "100 Gb/sec (4X EDR)";

inline constexpr std::uint64_t kFirmwareVersion = std::uint64_t{1} << 32;
inline constexpr char kFirmwareText[] = "1.0.0";

// Programs try fixed indexes such as 3, and expect an empty entry there rather than an error.
inline constexpr std::uint32_t kGidTableLength = 8;

enum class PhysicalState : std::uint8_t { kPolling = 2, kDisabled = 3, kLinkUp = 5 };

inline PhysicalState physical_state_of(const NicPort& port) {
  if (port.cable().link_up()) return PhysicalState::kLinkUp;
  return port.cable().enabled() ? PhysicalState::kPolling : PhysicalState::kDisabled;
}

}  // namespace cnuas::rdma::host
