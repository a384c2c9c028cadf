// What a driver hands over by address: lists of extents, and rings. All of it is checked, and what it costs
// the daemon is rationed, so that one guest cannot starve the lab.
#pragma once

#include <cnuas_vnic.h>

#include "pci/guest_memory.h"
#include "rdma/nic/rxe_rings.h"
#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::function {

inline void require(bool condition, const char* otherwise) {
  if (!condition) throw VerbError(EINVAL, "{}", otherwise);
}

// A share of a ration, which goes back when this is dropped.
using Lease = std::shared_ptr<void>;

class GuestRing {
 public:
  GuestRing(pci::View view, Lease lease, RingShape shape)
      : view_(std::move(view)), lease_(std::move(lease)), ring_(view_.bytes, shape) {}

  Ring& ring() { return ring_; }
  // The notification that software has asked for since the last call. Call it after publishing an entry.
  Arming take_arming();
  void want_doorbell(bool wanted);

 private:
  cnuas_ring_header& header() const { return *reinterpret_cast<cnuas_ring_header*>(view_.bytes.data()); }

  pci::View view_;
  Lease lease_;
  Ring ring_;
  std::uint32_t arm_any_ = 0;
  std::uint32_t arm_solicited_ = 0;
};

// It must outlive its leases and rings, and every region that is made in its space.
class DriverMemory {
 public:
  DriverMemory(const pci::GuestMemory& ram, const pci::GuestMemory* peers);

  const std::shared_ptr<AddressSpace>& space() const { return space_; }
  // False if the list is not in RAM or is longer than `limit`.
  bool read_extents(const cnuas_extents& list, std::uint32_t limit, std::vector<Extent>& extents) const;

  // These throw VerbError.
  Lease lease_extents(std::size_t count) {
    return lease(extents_left_, count, "extents of registered memory");
  }
  // `shape` is what the spec must agree with.
  GuestRing take_ring(const cnuas_ring_spec& spec, RingShape shape, std::uint32_t max_depth);

 private:
  static Lease lease(std::size_t& left, std::size_t amount, const char* what);

  const pci::GuestMemory& ram_;
  std::shared_ptr<AddressSpace> space_;
  // 16 GiB in single pages, at a cost of 100 MB.
  std::size_t extents_left_ = 1 << 22;
  // Linux allows a process 65,530 mappings. Only a ring that is in several pieces takes any.
  std::size_t mappings_left_ = 2048;
};

}  // namespace cnuas::rdma::function
