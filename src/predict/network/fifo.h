// Two containers for the path of a packet. Unlike the standard ones they hand out room that is not cleared,
// so that a loop can check once for all that it may write.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "predict/network/archive.h"

namespace cnuas::predict {

// A growing ring.
template <typename Item>
class Fifo {
 public:
  bool empty() const { return head_ == tail_; }
  std::uint32_t size() const { return tail_ - head_; }
  Item& operator[](std::uint32_t index) const { return items_[(head_ + index) & (capacity_ - 1)]; }
  Item& front() const { return (*this)[0]; }

  // Gives the new item's place, which still holds an old one.
  Item& push() {
    if (size() == capacity_) [[unlikely]]
      grow();
    return items_[tail_++ & (capacity_ - 1)];
  }
  void push(const Item& item) { push() = item; }
  // The item stays valid until the next push.
  const Item& pop() { return items_[head_++ & (capacity_ - 1)]; }
  // An empty ring starts over, so that a large one that is little used stays in the cache.
  void pop(std::uint32_t count) {
    const std::uint32_t left = size() - count;
    head_ = left == 0 ? 0 : head_ + count;
    tail_ = head_ + left;
  }

  // Reads from the front with no load or store of the ring's own fields.
  struct Reader {
    const Item* items;
    std::uint32_t head;
    std::uint32_t mask;

    const Item& operator[](std::uint32_t index) const { return items[(head + index) & mask]; }
  };
  Reader reader() const { return {items_.get(), head_, capacity_ - 1}; }

  void archive(Archive& archive) {
    std::vector<Item> items;
    while (!empty()) items.push_back(pop());
    archive(items);
    for (const Item& item : items) push(item);
  }

 private:
  [[gnu::noinline]] void grow() {
    const std::uint32_t capacity = capacity_ == 0 ? 8 : 2 * capacity_;
    auto larger = std::make_unique_for_overwrite<Item[]>(capacity);
    for (std::uint32_t index = 0; index < capacity_; ++index) larger[index] = (*this)[index];
    head_ = 0;
    tail_ = capacity_;
    items_ = std::move(larger);
    capacity_ = capacity;
  }

  std::unique_ptr<Item[]> items_;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
  std::uint32_t capacity_ = 0;
};

// A growing array.
template <typename Item>
class Batch {
 public:
  std::uint32_t size() const { return size_; }
  std::span<Item> items() const { return {items_.get(), size_}; }
  Item* begin() const { return items_.get(); }
  Item* end() const { return items_.get() + size_; }

  // Room for `count` more, at the end. They belong to the batch once `resize` says so.
  Item* room_for(std::uint32_t count) {
    if (count > capacity_ - size_) [[unlikely]]
      grow(size_ + count);
    return end();
  }
  void resize(std::uint32_t size) { size_ = size; }
  Item& push() {
    Item* const place = room_for(1);
    ++size_;
    return *place;
  }

 private:
  [[gnu::noinline]] void grow(std::uint32_t wanted) {
    capacity_ = std::max(wanted + wanted / 2, 8U);
    auto larger = std::make_unique_for_overwrite<Item[]>(capacity_);
    std::copy(begin(), end(), larger.get());
    items_ = std::move(larger);
  }

  std::unique_ptr<Item[]> items_;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
};

}  // namespace cnuas::predict
