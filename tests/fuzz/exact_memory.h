#pragma once

#include <cstring>
#include <mutex>
#include <new>
#include <vector>

#include "gpu/device/memory.h"

namespace cnuas::fuzz {

// A device's memory in which each allocation is one of the heap's, so that AddressSanitizer guards it.
class ExactMemory final : public gpu::Memory {
 public:
  std::uint64_t total_bytes() override { return 1 << 20; }
  std::uint64_t free_bytes() override {
    const std::lock_guard lock(mutex_);
    return left_;
  }

  std::shared_ptr<std::byte> allocate(std::uint64_t bytes) override {
    static constexpr std::align_val_t kAlignment{gpu::kAllocationAlignment};
    const std::lock_guard lock(mutex_);
    if (bytes > left_) return nullptr;
    left_ -= bytes;
    auto* const first = static_cast<std::byte*>(std::memset(operator new(bytes, kAlignment), 0, bytes));
    given_.emplace_back(reinterpret_cast<std::uint64_t>(first), bytes);
    return {first, [](std::byte* memory) { operator delete(memory, kAlignment); }};
  }

  std::optional<std::uint64_t> bus_address(const std::byte* byte) override {
    const std::lock_guard lock(mutex_);
    const auto address = reinterpret_cast<std::uint64_t>(byte);
    for (const auto& [first, bytes] : given_) {
      if (address - first < bytes) return address;
    }
    return std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::uint64_t left_ = total_bytes();  // nothing comes back
  std::vector<std::pair<std::uint64_t, std::uint64_t>> given_;
};

}  // namespace cnuas::fuzz
