// How the RDMA shim finds an accelerator's memory, with neither wing including the other.
#pragma once

#include <cstdint>

namespace cnuas::os {

inline constexpr char kDeviceRuntime[] = "libcuda.so.1";

// A function that it exports. It gives the address at which this process has those bytes until they are
// freed, after which the address faults; or 0 unless one allocation holds them all.
inline constexpr char kDeviceMemoryResolver[] = "cnuasResolveDeviceMemory";
using DeviceMemoryResolver = std::uint64_t(std::uint64_t address, std::uint64_t bytes);

// No processor's own pointers have any of these bits set.
constexpr bool may_be_device_pointer(std::uint64_t address) { return address >> 60 != 0; }

}  // namespace cnuas::os
