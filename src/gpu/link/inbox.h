// The fast path's shared memory: an inbox for each lane, into which its peers put whole frames.
#pragma once

#include <algorithm>
#include <atomic>

#include "gpu/link/frame.h"

namespace cnuas::gpu::link {

// A queue with many writers and one reader. All zeros is an empty one.
class alignas(4096) Inbox {
 public:
  // False if it is full.
  bool try_put(Bytes header, Bytes fields, Bytes data) {
    for (std::uint64_t place = tail_.load(std::memory_order_relaxed);;) {
      Slot& slot = slots_[place % kSlots];
      if (slot.turn.load(std::memory_order_acquire) != empty_turn(place)) {
        const std::uint64_t tried = place;
        if ((place = tail_.load(std::memory_order_relaxed)) == tried) return false;
      } else if (tail_.compare_exchange_weak(place, place + 1, std::memory_order_relaxed)) {
        std::uint8_t* end = slot.frame.data();
        for (const Bytes part : {header, fields, data}) end = std::copy(part.begin(), part.end(), end);
        slot.size = static_cast<std::uint32_t>(end - slot.frame.data());
        slot.turn.store(empty_turn(place) + 1);
        return true;
      }
    }
  }

  // For the reader. The first frame stays where it is until pop().
  std::optional<Bytes> front() const {
    const Slot& slot = slots_[head_ % kSlots];
    if (slot.turn.load() != empty_turn(head_) + 1) return std::nullopt;
    return Bytes(slot.frame.data(), std::min<std::size_t>(slot.size, kMaxFrameBytes));
  }
  void pop() {
    slots_[head_ % kSlots].turn.store(empty_turn(head_) + 2, std::memory_order_release);
    ++head_;
  }

  // Set by the reader, who then looks once more. A writer that clears it owes the reader a doorbell.
  alignas(64) std::atomic<std::uint32_t> asleep;
  // The owner's traffic, for the switch's reports.
  alignas(64) std::atomic<std::uint64_t> sent_bytes, received_bytes;

 private:
  static constexpr std::uint64_t kSlots = 16;
  static std::uint64_t empty_turn(std::uint64_t place) { return place / kSlots * 2; }

  struct alignas(64) Slot {
    std::atomic<std::uint64_t> turn;
    std::uint32_t size;
    std::array<std::uint8_t, kMaxFrameBytes> frame;
  };

  std::uint64_t head_;
  alignas(64) std::atomic<std::uint64_t> tail_;
  std::array<Slot, kSlots> slots_;
};

// A power of two, as ivshmem needs. Only the pages in use cost anything.
inline constexpr std::size_t kSharedBytes = 256 << 20;
inline constexpr std::size_t kInboxes = kSharedBytes / sizeof(Inbox);

}  // namespace cnuas::gpu::link
