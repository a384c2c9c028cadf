// What one program's kernels may touch. Every address that a kernel or a copy uses is looked up here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "gpu/engine/address_layout.h"

namespace cnuas::gpu {

constexpr bool is_in_space(std::uint64_t address, std::uint64_t base) { return address >> 60 == base >> 60; }

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

struct Region {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  // Where this process has it. Holding this keeps the memory, so a free cannot pull it from under a kernel.
  std::shared_ptr<std::byte> memory;

  bool holds(std::uint64_t start, std::uint64_t length) const {
    return start - address <= bytes && length <= bytes - (start - address);
  }
  std::byte* at(std::uint64_t inside) const { return memory.get() + (inside - address); }
};

// Safe to use from any thread.
class AddressSpace {
 public:
  explicit AddressSpace(std::uint64_t first_address = kGlobalBase) : next_address_(first_address) {}

  // Gives memory a device address that has never been used, far from any other, so that a stale or
  // overrun pointer meets nothing.
  std::uint64_t add(std::shared_ptr<std::byte> memory, std::uint64_t bytes);
  // For the program's own memory, or a peer's. False if it would overlap another region.
  bool add_at(Region region);
  // False unless a region starts there.
  bool remove(std::uint64_t address);

  std::optional<Region> find(std::uint64_t address, std::uint64_t bytes) const;
  // Why `find` failed, to follow "the address is ": "4 bytes past the end of ...".
  std::string explain(std::uint64_t address) const;

 private:
  struct Extent {
    std::uint64_t address, bytes;
  };

  mutable std::mutex mutex_;
  std::map<std::uint64_t, Region> regions_;
  std::deque<Extent> freed_;  // the latest few thousand
  std::uint64_t next_address_;
};

// "at offset 400 of", "4 bytes before", and so on; then comes the name of the thing at `start`.
std::string relation_to(std::uint64_t address, std::uint64_t start, std::uint64_t bytes);

}  // namespace cnuas::gpu
