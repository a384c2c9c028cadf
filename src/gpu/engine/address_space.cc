#include "gpu/engine/address_space.h"

#include <fmt/core.h>

namespace cnuas::gpu {
namespace {

constexpr std::uint64_t kGapBytes = 16 << 20;
constexpr std::size_t kRememberedFrees = 4096;

}  // namespace

std::uint64_t AddressSpace::add(std::shared_ptr<std::byte> memory, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t address = next_address_ + kGapBytes;
  next_address_ = round_up(address + bytes, kGapBytes);
  regions_[address] = {address, bytes, std::move(memory)};
  return address;
}

bool AddressSpace::add_at(Region region) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t end = region.address + region.bytes;
  if (end <= region.address) return false;
  if (auto before = regions_.lower_bound(end); before != regions_.begin()) {
    --before;
    if (before->first + before->second.bytes > region.address) return false;
  }
  regions_[region.address] = std::move(region);
  return true;
}

bool AddressSpace::remove(std::uint64_t address) {
  std::shared_ptr<std::byte> released_after_the_lock;
  const std::lock_guard lock(mutex_);
  const auto found = regions_.find(address);
  if (found == regions_.end()) return false;
  if (freed_.size() == kRememberedFrees) freed_.pop_back();
  freed_.push_front({address, found->second.bytes});
  released_after_the_lock = std::move(found->second.memory);
  regions_.erase(found);
  return true;
}

std::optional<Region> AddressSpace::find(std::uint64_t address, std::uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  auto found = regions_.upper_bound(address);
  if (found == regions_.begin() || !(--found)->second.holds(address, bytes)) return std::nullopt;
  return found->second;
}

std::string AddressSpace::explain(std::uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const auto describe = [&](std::uint64_t start, std::uint64_t bytes) {
    return fmt::format("{} the allocation of {} bytes at {:#x}", relation_to(address, start, bytes), bytes,
                       start);
  };
  for (const Extent& freed : freed_) {
    if (address - freed.address < freed.bytes) {
      return describe(freed.address, freed.bytes) + ", which has been freed";
    }
  }
  const bool on_device = is_in_space(address, kGlobalBase);
  const std::uint64_t reach = on_device ? kGapBytes / 2 : 4096;
  auto near = regions_.upper_bound(address + (on_device ? reach : 0));
  if (near != regions_.begin()) {
    const Region& region = (--near)->second;
    if (address < region.address + region.bytes + reach) return describe(region.address, region.bytes);
  }
  if (address < (1 << 20)) return "a null pointer, or close to one";
  if (address < (std::uint64_t{1} << 47)) {
    return "in host memory that the device cannot reach; use cudaMalloc, cudaMallocManaged or cudaMallocHost";
  }
  return "in no allocation of this device";
}

std::string relation_to(std::uint64_t address, std::uint64_t start, std::uint64_t bytes) {
  if (address < start) return fmt::format("{} bytes before", start - address);
  if (address - start < bytes) return fmt::format("at offset {} of", address - start);
  return fmt::format("{} bytes past the end of", address - start - bytes);
}

}  // namespace cnuas::gpu
