#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "rdma/host/memory_protocol.h"

namespace cnuas::rdma::preload {

// Linux maps nothing above this unless it is asked to.
inline constexpr std::uint64_t kEndOfUserAddresses = std::uint64_t{1} << 47;

// A bit for each page. One thread at a time may change it while any number ask. It calls nothing in libc. If
// it cannot hold a page that is added, then from that time on it answers that it may have any.
class PageSet {
 public:
  void add(host::PageRange pages);
  void remove(host::PageRange pages);
  bool may_have_any_of(host::PageRange pages);

 private:
  using Word = std::atomic<std::uint64_t>;
  static constexpr std::uint64_t kPagesInGroup = 64 * 64;
  static constexpr std::uint64_t kPagesInLeaf = 64 * kPagesInGroup;
  static constexpr std::uint64_t kPages = kEndOfUserAddresses / host::kPageSize;

  struct Leaf {
    // A bit for each group that has ever had a page, so that a large range elsewhere is passed over quickly.
    Word groups;
    std::array<Word, kPagesInLeaf / 64> words;
  };

  Leaf* make_leaf(std::uint64_t index);
  // Visits those that may have bits. It stops when `visit` gives true, and says whether it did.
  template <typename Visit>
  bool any_word(host::PageRange pages, Visit visit);

  std::array<std::atomic<Leaf*>, kPages / kPagesInLeaf> leaves_{};
  std::atomic<bool> overflowed_ = false;
};

}  // namespace cnuas::rdma::preload
