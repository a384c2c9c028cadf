// Memory for the engine's arrays. A large fabric touches a few lines in each of thousands of small arrays, so
// on ordinary pages nearly every one would miss the TLB.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace cnuas::predict {

inline constexpr std::size_t kCacheLine = 64;

// A block begins at a cache line. A small one that is given back is kept for the next who asks.
void* take_block(std::size_t bytes);
void give_back_block(void* block, std::size_t bytes);

template <typename Item>
struct HugePageAllocator {
  using value_type = Item;

  HugePageAllocator() = default;
  template <typename Other>
  explicit HugePageAllocator(const HugePageAllocator<Other>&) {}
  Item* allocate(std::size_t count) { return static_cast<Item*>(take_block(count * sizeof(Item))); }
  void deallocate(Item* items, std::size_t count) { give_back_block(items, count * sizeof(Item)); }
  bool operator==(const HugePageAllocator&) const = default;
};

template <typename Item>
using Array = std::vector<Item, HugePageAllocator<Item>>;

// Room for items that need no constructor.
template <typename Item>
class Block {
 public:
  Block() = default;
  explicit Block(std::uint32_t capacity)
      : items_(HugePageAllocator<Item>().allocate(capacity)), capacity_(capacity) {}
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&&) = delete;
  ~Block() {
    if (items_ != nullptr) HugePageAllocator<Item>().deallocate(items_, capacity_);
  }

  void swap(Block& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(capacity_, other.capacity_);
  }
  Item* data() const { return items_; }
  std::uint32_t capacity() const { return capacity_; }

 private:
  Item* items_ = nullptr;
  std::uint32_t capacity_ = 0;
};

// The item need not exist.
template <typename Item>
void prefetch(const Item* items, std::size_t index = 0) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(items) + index * sizeof(Item)), 1);
  asm volatile("");  // or GCC drops every call of a function that only prefetches
}

}  // namespace cnuas::predict
