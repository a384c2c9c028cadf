#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "predict/network/archive.h"

namespace cnuas::predict {

// A growing ring. Every packet passes through two of these at each hop, and std::deque costs twice as much.
template <typename Item>
class Fifo {
 public:
  bool empty() const { return head_ == tail_; }
  std::uint32_t size() const { return tail_ - head_; }
  Item& operator[](std::uint32_t index) { return items_[(head_ + index) & (capacity_ - 1)]; }
  const Item& operator[](std::uint32_t index) const { return items_[(head_ + index) & (capacity_ - 1)]; }
  const Item& front() const { return (*this)[0]; }

  // Gives the new item's place, which still holds an old one.
  Item& push() {
    if (size() == capacity_) [[unlikely]]
      grow();
    return items_[tail_++ & (capacity_ - 1)];
  }
  void push(const Item& item) { push() = item; }
  // The item stays valid until the next push.
  const Item& pop() { return items_[head_++ & (capacity_ - 1)]; }

  void clear() { head_ = tail_ = 0; }

  // The first `count` items, and the place of the next one to be pushed.
  void prefetch(std::uint32_t count) const {
    if (capacity_ == 0) return;
    for (std::uint32_t index = 0; index < std::min(count, size()); index += 2)
      __builtin_prefetch(&(*this)[index]);
    __builtin_prefetch(&(*this)[size()]);
  }

  void archive(Archive& archive) {
    std::vector<Item> items;
    while (!empty()) items.push_back(pop());
    archive(items);
    for (const Item& item : items) push(item);
  }

 private:
  [[gnu::noinline]] void grow() {
    std::vector<Item> larger(capacity_ == 0 ? 8 : 2 * std::size_t{capacity_});
    for (std::uint32_t index = 0; index < capacity_; ++index) larger[index] = (*this)[index];
    head_ = 0;
    tail_ = capacity_;
    items_ = std::move(larger);
    capacity_ = static_cast<std::uint32_t>(items_.size());
  }

  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
  std::uint32_t capacity_ = 0;
  std::vector<Item> items_;
};

}  // namespace cnuas::predict
