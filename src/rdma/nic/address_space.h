#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <span>
#include <vector>

namespace cnuas::rdma {

// Laid out as an iovec, so that a list of them can go straight to the kernel.
struct Extent {
  std::uint64_t address = 0;
  std::uint64_t length = 0;
};

// Joins `next` to the last extent if it starts where that ends.
inline void append(std::vector<Extent>& extents, Extent next) {
  if (!extents.empty() && extents.back().address + extents.back().length == next.address) {
    extents.back().length += next.length;
  } else {
    extents.push_back(next);
  }
}

// Memory that the adapter reaches by DMA: a process, a guest's RAM or a descriptor.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;

  // Both lists cover the same number of bytes, cut differently, and have at most 1,024 entries. Bytes move
  // in order; the result is how many did, which is fewer only if the next one faulted.
  virtual std::uint64_t read(std::span<const Extent> from, std::span<const iovec> to) = 0;
  virtual std::uint64_t write(std::span<const Extent> to, std::span<const iovec> from) = 0;

  // Asked after a fault: whether it was that of a process which has ended.
  virtual bool has_ended() const { return false; }
  // And what had become of the memory.
  virtual const char* reason_for_fault() const { return "the registered memory is no longer mapped"; }
};

}  // namespace cnuas::rdma
