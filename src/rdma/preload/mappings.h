// This process's mappings. Nothing here calls libc (see raw_call.h).
#pragma once

#include <cstdint>
#include <optional>

#include "rdma/host/memory_protocol.h"

namespace cnuas::rdma::preload {

struct FileId {
  bool operator==(const FileId&) const = default;

  std::uint64_t device = 0;  // as in st_dev
  std::uint64_t inode = 0;
};

struct Mapping {
  host::PageRange pages;
  std::uint64_t offset = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_shared = false;
  FileId file;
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
