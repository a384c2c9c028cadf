// How a program tells the kernel stand-in that registered pages are about to leave their address.
//
// Linux pins the pages of a region, so the adapter keeps them whatever becomes of their address. We reach
// them by address and can pin nothing, so the shim moves them out of harm's way and says where they have
// gone. Each process has one SOCK_SEQPACKET socket for this (see Call::kShareMemory), which carries
// MemoryMessages.
#pragma once

#include <algorithm>
#include <cstdint>

namespace cnuas::rdma::host {

inline constexpr std::uint64_t kPageSize = 4096;
// Above all that a process can map, even with five levels of page tables.
inline constexpr std::uint64_t kEndOfAddresses = std::uint64_t{1} << 56;

struct PageRange {
  // The pages that those bytes touch. It is empty if they wrap round.
  static constexpr PageRange covering(std::uint64_t address, std::uint64_t length) {
    if (address + length < address) return {};
    return {address / kPageSize * kPageSize, (address + length + kPageSize - 1) / kPageSize * kPageSize};
  }

  constexpr bool empty() const { return end <= start; }
  constexpr std::uint64_t length() const { return end - start; }
  constexpr bool overlaps(PageRange other) const { return start < other.end && other.start < end; }
  constexpr PageRange within(PageRange other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
  bool operator==(const PageRange&) const = default;

  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

struct FileId {
  bool operator==(const FileId&) const = default;

  std::uint64_t device = 0;  // as in st_dev
  std::uint64_t inode = 0;
};

struct FilePages {
  FileId file;
  PageRange offsets;
};

struct MemoryMessage {
  enum class Kind : std::uint64_t {
    // The reply is a PageRange: the first registered pages among `pages`. Unless that is empty, the adapter
    // keeps off all of `pages` until the next message.
    kHold,
    // These end a hold, and have no reply.
    kUnchanged,
    kMoved,      // by the program, to `destination`
    kSetAside,   // by the shim, to `destination`, where they are the shim's to unmap
    kProtected,  // so that only /proc/PID/mem reaches them
    kLost,
    // The reply is a PageRange that was set aside and that no region needs any more, or an empty one.
    kCollect,
    // The process has closed its devices, so that no region needs anything. It has no reply.
    kLeave,
    // The process has copied what regions need of `file` from the offset `pages.start` on, and will now cut
    // that off. The reply is an empty PageRange.
    kTruncate,
  };

  Kind kind = Kind::kHold;
  PageRange pages;
  std::uint64_t destination = 0;
  FileId file;
};

}  // namespace cnuas::rdma::host
