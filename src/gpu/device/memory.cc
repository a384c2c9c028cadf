#include "gpu/device/memory.h"

#include <sys/mman.h>

#include <mutex>

#include "gpu/engine/address_space.h"
#include "gpu/engine/fault.h"

namespace cnuas::gpu {
namespace {

constexpr std::uint64_t kHugePageBytes = 2 << 20;
// A program that frees and allocates in a loop should not fault its pages in each time.
constexpr std::uint64_t kLeastBytesReturned = 64 << 20;

class Arena : public Memory {
 public:
  explicit Arena(std::uint64_t bytes) : bytes_(bytes), mapping_(map_memory(bytes, -1)), extents_(bytes) {
    if (!mapping_) {
      throw DeviceError(Status::kDeviceUnavailable,
                        "cannot reserve addresses for the device's memory; lower CNUAS_GPU_MEMORY_MIB");
    }
    madvise(mapping_.get(), bytes, MADV_HUGEPAGE);
  }

  std::uint64_t total_bytes() override { return bytes_; }

  std::uint64_t free_bytes() override {
    const std::lock_guard lock(mutex_);
    return extents_.free_bytes();
  }

  std::shared_ptr<std::byte> allocate(std::uint64_t bytes) override {
    const std::lock_guard lock(mutex_);
    const std::optional<std::uint64_t> offset = extents_.take(bytes);
    if (!offset) return nullptr;
    return {mapping_.get() + *offset,
            [this, bytes](std::byte* memory) { release(memory - mapping_.get(), bytes); }};
  }

 private:
  void release(std::uint64_t offset, std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    extents_.give_back(offset);
    if (bytes < kLeastBytesReturned) return;
    const std::uint64_t start = round_up(offset, kHugePageBytes);
    madvise(mapping_.get() + start, (offset + bytes - start) / kHugePageBytes * kHugePageBytes,
            MADV_DONTNEED);
  }

  std::uint64_t bytes_;
  std::shared_ptr<std::byte> mapping_;
  std::mutex mutex_;
  Extents extents_;
};

}  // namespace

Extents::Extents(std::uint64_t bytes, std::uint64_t alignment)
    : alignment_(alignment), free_bytes_(bytes / alignment * alignment) {
  add_gap(0, free_bytes_);
}

void Extents::add_gap(std::uint64_t offset, std::uint64_t bytes) {
  if (bytes == 0) return;
  gaps_[offset] = bytes;
  gaps_by_size_.emplace(bytes, offset);
}

void Extents::remove_gap(std::uint64_t offset) {
  gaps_by_size_.erase({gaps_[offset], offset});
  gaps_.erase(offset);
}

std::optional<std::uint64_t> Extents::take(std::uint64_t bytes) {
  if (bytes > free_bytes_) return std::nullopt;
  bytes = round_up(std::max<std::uint64_t>(bytes, 1), alignment_);
  const auto best = gaps_by_size_.lower_bound({bytes, 0});
  if (best == gaps_by_size_.end()) return std::nullopt;
  const auto [room, offset] = *best;
  remove_gap(offset);
  add_gap(offset + bytes, room - bytes);
  taken_[offset] = bytes;
  free_bytes_ -= bytes;
  return offset;
}

std::optional<Extents::Extent> Extents::give_back(std::uint64_t offset) {
  const auto taken = taken_.extract(offset);
  if (!taken) return std::nullopt;
  free_bytes_ += taken.mapped();
  Extent gap{offset, taken.mapped()};
  if (const auto after = gaps_.find(offset + gap.bytes); after != gaps_.end()) {
    gap.bytes += after->second;
    remove_gap(after->first);
  }
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      gap = {before->first, before->second + gap.bytes};
      remove_gap(gap.offset);
    }
  }
  add_gap(gap.offset, gap.bytes);
  return gap;
}

std::unique_ptr<Memory> make_arena(std::uint64_t bytes) { return std::make_unique<Arena>(bytes); }

std::shared_ptr<std::byte> map_memory(std::uint64_t bytes, int file) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(memory), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
}

}  // namespace cnuas::gpu
