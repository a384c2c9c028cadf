// This process's mappings. Nothing here calls libc (see raw_call.h).
#pragma once

#include <cstdint>
#include <optional>

#include "rdma/host/memory_protocol.h"

namespace cnuas::rdma::preload {

struct Mapping {
  bool has_file() const { return file != host::FileId{}; }
  // Where the start of its file would be, if all of that were mapped.
  std::uint64_t origin() const { return pages.start - offset; }
  // Both give only what lies in this mapping.
  host::PageRange offsets_of(host::PageRange addresses) const {
    const host::PageRange part = addresses.within(pages);
    return part.empty() ? host::PageRange{} : host::PageRange{part.start - origin(), part.end - origin()};
  }
  host::PageRange addresses_of(host::PageRange offsets) const {
    const host::PageRange part = offsets.within(offsets_of(pages));
    return part.empty() ? host::PageRange{} : host::PageRange{part.start + origin(), part.end + origin()};
  }

  host::PageRange pages;
  std::uint64_t offset = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_shared = false;
  host::FileId file;
  bool is_system_v = false;
};

// Reads the kernel's list, in order of address.
class Mappings {
 public:
  Mappings();
  Mappings(const Mappings&) = delete;
  ~Mappings();

  // The next that ends above `address`.
  std::optional<Mapping> next_above(std::uint64_t address);

 private:
  char take();  // 0 at the end
  std::uint64_t take_number(std::uint64_t base = 16);

  std::int64_t fd_;
  std::int64_t size_ = 0;
  std::int64_t taken_ = 0;
  char text_[2048];
};

// Whether Linux could pin these pages for an adapter. The lab cannot tell: it may write to read-only pages.
bool can_be_pinned(host::PageRange pages, bool writable);

}  // namespace cnuas::rdma::preload
