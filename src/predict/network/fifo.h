// Two containers for the path of a packet. Unlike the standard ones they hand out room that is not cleared,
// so that a loop can check once for all that it may write.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "predict/network/archive.h"
#include "predict/network/huge_pages.h"

namespace cnuas::predict {

// A growing ring.
template <typename Item>
class Fifo {
 public:
  bool empty() const { return head_ == tail_; }
  bool full() const { return size() == block_.capacity(); }
  std::uint32_t size() const { return tail_ - head_; }
  Item& operator[](std::uint32_t index) const {
    return block_.data()[(head_ + index) & (block_.capacity() - 1)];
  }
  Item& front() const { return (*this)[0]; }

  // Gives the new item's place, which still holds an old one.
  Item& push() {
    if (full()) [[unlikely]]
      grow();
    return push_where_there_is_room();
  }
  Item& push_where_there_is_room() { return block_.data()[tail_++ & (block_.capacity() - 1)]; }
  void push(const Item& item) { push() = item; }
  // The item stays valid until the next push.
  const Item& pop() { return block_.data()[head_++ & (block_.capacity() - 1)]; }
  // An empty ring starts over, so that a large one that is little used stays in the cache.
  void pop(std::uint32_t count) {
    const std::uint32_t left = size() - count;
    head_ = left == 0 ? 0 : head_ + count;
    tail_ = head_ + left;
  }

  // Asks for `count` items from the one at `index` on, which need not be there yet.
  void prefetch_from(std::uint32_t index, std::uint32_t count) const {
    for (std::uint32_t i = 0; i < count; i += kCacheLine / sizeof(Item))
      prefetch(block_.data(), (head_ + index + i) & (block_.capacity() - 1));
  }

  // Reads from the front with no load or store of the ring's own fields.
  struct Reader {
    const Item* items;
    std::uint32_t head;
    std::uint32_t mask;

    const Item& operator[](std::uint32_t index) const { return items[(head + index) & mask]; }
  };
  Reader reader() const { return {block_.data(), head_, block_.capacity() - 1}; }

  void archive(Archive& archive) {
    std::vector<Item> items;
    while (!empty()) items.push_back(pop());
    archive(items);
    for (const Item& item : items) push(item);
  }

 private:
  [[gnu::noinline]] void grow() {
    Block<Item> larger(std::max(8U, 2 * block_.capacity()));
    for (std::uint32_t index = 0; index < block_.capacity(); ++index) larger.data()[index] = (*this)[index];
    head_ = 0;
    tail_ = block_.capacity();
    block_.swap(larger);
  }

  [[no_unique_address]] Block<Item> block_;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
};

// A growing array.
template <typename Item>
class Batch {
 public:
  std::uint32_t size() const { return size_; }
  std::span<Item> items() const { return {block_.data(), size_}; }
  Item* begin() const { return block_.data(); }
  Item* end() const { return block_.data() + size_; }

  // Room for `count` more, at the end. They belong to the batch once `resize` says so.
  Item* room_for(std::uint32_t count) {
    if (count > block_.capacity() - size_) [[unlikely]]
      grow(size_ + count);
    return end();
  }
  void prefetch_from(std::uint32_t index, std::uint32_t count) const {
    for (std::uint32_t i = 0; i < count; i += kCacheLine / sizeof(Item)) prefetch(block_.data(), index + i);
  }
  void resize(std::uint32_t size) { size_ = size; }
  Item& push() {
    Item* const place = room_for(1);
    ++size_;
    return *place;
  }

 private:
  [[gnu::noinline]] void grow(std::uint32_t wanted) {
    Block<Item> larger(std::bit_ceil(std::max(wanted, 8U)));
    std::copy(begin(), end(), larger.data());
    block_.swap(larger);
  }

  [[no_unique_address]] Block<Item> block_;
  std::uint32_t size_ = 0;
};

}  // namespace cnuas::predict
