#include "rdma/preload/mappings.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "rdma/preload/blade.h"

namespace cnuas::rdma::preload {
namespace {

// Faulting pages in is quicker than reading the list of mappings only while they are few.
constexpr std::uint64_t kMostToPopulate = 16 << 20;

bool can_populate(std::uint64_t start, std::uint64_t length, bool writable) {
  const std::uint64_t slack = start % getpagesize();
  return length <= kMostToPopulate && madvise(reinterpret_cast<void*>(start - slack), length + slack,
                                              writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

bool is_listed(std::uint64_t start, std::uint64_t end, bool writable) {
  Lines maps("/proc/self/maps");
  // In order of address, each line starts "7f0c4000-7f0c6000 rw-p".
  while (char* line = maps.next()) {
    const std::uint64_t from = std::strtoull(line, &line, 16);
    const std::uint64_t to = std::strtoull(line + 1, &line, 16);
    if (to <= start) continue;
    if (from > start || (writable ? line[2] != 'w' : line[1] != 'r')) return false;
    if (to >= end) return true;
    start = to;
  }
  return false;
}

}  // namespace

bool is_mapped(std::uint64_t start, std::uint64_t length, bool writable) {
  return can_populate(start, length, writable) || is_listed(start, start + length, writable);
}

}  // namespace cnuas::rdma::preload
