// Memory regions and windows: who may touch which bytes, and where those bytes are.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "rdma/nic/nic.h"
#include "rdma/nic/numbered.h"

namespace cnuas::rdma {

struct Region {
  RegionSpec spec;
  std::vector<std::uint64_t> extent_ends;  // running totals of the extents' lengths
  std::uint32_t bound_windows = 0;
  std::uint32_t max_fast_extents = 0;  // 0 unless it is for fast registration

  std::uint64_t length() const { return extent_ends.empty() ? 0 : extent_ends.back(); }
};

// A request to touch memory.
struct Access {
  std::uint32_t pd = 0;
  std::uint32_t qp = 0;
  std::uint32_t key = 0;
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint32_t rights = 0;  // IBV_ACCESS_*; none for a local read
};

// The answer: a place in a region, or why not.
struct Grant {
  const Region* region = nullptr;
  std::uint64_t offset = 0;
  const char* refusal = nullptr;

  explicit operator bool() const { return region != nullptr; }
};

// Of the four that an access can need.
const char* name_of_right(std::uint32_t right);

class MemoryKeys {
 public:
  explicit MemoryKeys(std::uint32_t limit) : entries_("memory key", limit) {}

  std::uint32_t add_region(RegionSpec spec);
  std::uint32_t add_fast_region(std::uint32_t pd, std::uint32_t max_extents);
  std::uint32_t add_window(std::uint32_t pd, ibv_mw_type type);
  // These give the protection domain that the key was in.
  std::uint32_t remove_region(std::uint32_t key);
  std::uint32_t remove_window(std::uint32_t key);

  Grant check(const Access& access) const;
  // For an access that check() has refused: why, with what the key does allow.
  Reason explain(const Access& access, const Grant& refused) const;

  // These give the reason for refusing, or null.
  const char* bind(const SendRequest::Binding& binding, std::uint32_t pd, std::uint32_t qp);
  const char* register_fast(const SendRequest& request, std::uint32_t pd);
  const char* invalidate(std::uint32_t key, std::uint32_t pd);

  std::size_t size() const { return entries_.size(); }

 private:
  struct Window {
    ibv_mw_type type = IBV_MW_TYPE_1;
    Region* region = nullptr;  // null while unbound
    std::uint64_t region_offset = 0;
    std::uint32_t qp = 0;  // a type 2 window serves only the queue pair that bound it
  };

  // A key is the entry's number and then one byte, which a bind changes.
  struct Entry {
    std::uint32_t key = 0;
    std::uint32_t pd = 0;
    std::uint32_t rights = 0;
    std::uint64_t start = 0;
    std::uint64_t length = 0;
    std::variant<Region, Window> backing;
  };

  static Entry describe(RegionSpec spec);
  std::uint32_t add(Entry entry);
  Entry* find(std::uint32_t key) const;
  static void unbind(Window& window);

  Numbered<Entry> entries_;
};

}  // namespace cnuas::rdma
