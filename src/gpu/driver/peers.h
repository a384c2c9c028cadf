// The driver's dealings with other devices: accelerators, through CnuasLink, and RDMA adapters.
#pragma once

#include <optional>

#include "gpu/driver/driver.h"
#include "gpu/link/endpoint.h"
#include "gpu/link/lane.h"

namespace cnuas::gpu::driver {

// Copies from one of the program's devices to another: over CnuasLink if both are cabled, and otherwise
// through the host.
class PeerCopier {
 public:
  PeerCopier(Device& to, Device& from);

  void copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes);

 private:
  void send(Bytes data, MutableBytes room, std::uint64_t address);

  Device &to_, &from_;
  std::optional<link::Lane> sender_, receiver_;
};

// Refuses unless one allocation of device memory has all the bytes.
Allocation device_allocation(std::uint64_t address, std::uint64_t bytes);

// An adapter that has registered the allocation gets faults from now on.
void revoke_from_adapters(std::uint64_t allocation);

}  // namespace cnuas::gpu::driver
