// Where a device's memory comes from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "gpu/engine/fault.h"

namespace cnuas::gpu {

inline constexpr std::uint64_t kAllocationAlignment = 256;

inline DeviceError no_sharing() {
  return {Status::kNotSupported, "only processes on a host-mode blade can share device memory"};
}

// Safe to use from any thread.
class Memory {
 public:
  virtual ~Memory() = default;

  virtual std::uint64_t total_bytes() = 0;
  virtual std::uint64_t free_bytes() = 0;
  // Null if there is no room. It is given back when its last owner lets go, which must be before this ends.
  virtual std::shared_ptr<std::byte> allocate(std::uint64_t bytes) = 0;
  // These are as in Device. The second gives null for a key that names nothing.
  virtual std::uint64_t share(const std::byte* /*allocation*/) { throw no_sharing(); }
  virtual std::shared_ptr<std::byte> open_shared(std::uint64_t /*key*/, std::uint64_t /*bytes*/) {
    throw no_sharing();
  }
  // Told as each kernel or matrix product starts and ends, for whoever shows the device's load.
  virtual void note_work(bool /*starts*/) {}
  // Where the device's CnuasLink port is, if it has one.
  virtual std::string link_socket() { return ""; }
  // The address at which a guest's other PCI functions reach a byte of it.
  virtual std::optional<std::uint64_t> bus_address(const std::byte* /*byte*/) { return std::nullopt; }
};

// Best-fit allocation of offsets.
class Extents {
 public:
  struct Extent {
    std::uint64_t offset, bytes;
  };

  explicit Extents(std::uint64_t bytes, std::uint64_t alignment = kAllocationAlignment);

  std::uint64_t free_bytes() const { return free_bytes_; }
  std::optional<std::uint64_t> take(std::uint64_t bytes);
  // Gives the free extent that it has become part of, or nothing if it was not taken.
  std::optional<Extent> give_back(std::uint64_t offset);

 private:
  void add_gap(std::uint64_t offset, std::uint64_t bytes);
  void remove_gap(std::uint64_t offset);

  std::uint64_t alignment_;
  std::uint64_t free_bytes_;
  std::map<std::uint64_t, std::uint64_t> taken_, gaps_;             // sizes by offset
  std::set<std::pair<std::uint64_t, std::uint64_t>> gaps_by_size_;  // size, offset
};

// Memory of this process alone, which costs the machine only as much as is in use.
std::unique_ptr<Memory> make_arena(std::uint64_t bytes);

// Unmaps when its last owner lets go. Null if `mmap` fails; `file` may be -1.
std::shared_ptr<std::byte> map_memory(std::uint64_t bytes, int file);

}  // namespace cnuas::gpu
