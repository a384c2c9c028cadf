#include "rdma/preload/mappings.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "rdma/preload/raw_call.h"

namespace cnuas::rdma::preload {
namespace {

using host::kPageSize;
using host::PageRange;

// Faulting pages in is quicker than reading the list of mappings only while they are few.
constexpr std::uint64_t kMostToPopulate = 16 << 20;

std::int64_t populate(PageRange pages, bool writable) {
  return raw_call(SYS_madvise, pages.start, pages.length(),
                  writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

}  // namespace

Mappings::Mappings() : fd_(raw_call(SYS_open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC)) {}

Mappings::~Mappings() { raw_call(SYS_close, fd_); }

char Mappings::take() {
  if (taken_ == size_) {
    size_ = std::max<std::int64_t>(raw_call(SYS_read, fd_, text_, sizeof text_), 0);
    taken_ = 0;
  }
  return taken_ < size_ ? text_[taken_++] : '\0';
}

// It takes the character after the number too.
std::uint64_t Mappings::take_number(std::uint64_t base) {
  std::uint64_t number = 0;
  for (char digit = take(); (digit >= '0' && digit <= '9') || (digit >= 'a' && digit <= 'f'); digit = take())
    number = number * base + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
  return number;
}

// A line is "7f0c4000-7f0c6000 rw-s 00000000 00:01 32781     /SYSV00000000 (deleted)".
std::optional<Mapping> Mappings::next_above(std::uint64_t address) {
  while (true) {
    Mapping mapping{.pages = {take_number(), take_number()}};
    if (mapping.pages.empty()) return std::nullopt;
    mapping.is_readable = take() == 'r';
    mapping.is_writable = take() == 'w';
    take();
    mapping.is_shared = take() == 's';
    take();
    mapping.offset = take_number();
    const std::uint64_t major = take_number(), minor = take_number();
    mapping.file = {(minor & 0xFF) | major << 8 | (minor >> 8) << 20, take_number(10)};
    char next = take();
    while (next == ' ') next = take();
    const char* unmatched = "/SYSV";
    for (; *unmatched != '\0' && next == *unmatched; next = take()) ++unmatched;
    mapping.is_system_v = *unmatched == '\0';
    while (next != '\n' && next != '\0') next = take();
    if (mapping.pages.end > address) return mapping;
  }
}

bool can_be_pinned(PageRange pages, bool writable) {
  if (pages.length() <= kMostToPopulate && populate(pages, writable) == 0) return true;
  Mappings mappings;
  while (!pages.empty()) {
    const std::optional<Mapping> mapping = mappings.next_above(pages.start);
    if (!mapping || mapping->pages.start > pages.start) return false;
    if (!(writable ? mapping->is_writable : mapping->is_readable)) return false;
    pages.start = std::min(mapping->pages.end, pages.end);
    // A mapping may go on past the end of its file.
    if (mapping->has_file() && populate({pages.start - kPageSize, pages.start}, false) == -EFAULT)
      return false;
  }
  return true;
}

}  // namespace cnuas::rdma::preload
