#include "rdma/preload/page_set.h"

#include <sys/mman.h>

#include <algorithm>

#include "rdma/preload/raw_call.h"

namespace cnuas::rdma::preload {

using host::kPageSize;
using host::PageRange;

template <typename Visit>
bool PageSet::any_word(PageRange pages, Visit visit) {
  const std::uint64_t end = std::min(pages.end / kPageSize, std::uint64_t{kPages});
  for (std::uint64_t page = pages.start / kPageSize; page < end;) {
    Leaf* leaf = leaves_[page / kPagesInLeaf].load(std::memory_order_acquire);
    const std::uint64_t groups_ahead = leaf == nullptr ? 0 : leaf->groups >> page / kPagesInGroup % 64;
    if ((groups_ahead & 1) == 0) {
      const std::uint64_t stride = groups_ahead == 0 ? kPagesInLeaf : kPagesInGroup;
      page += stride - page % stride;
      continue;
    }
    const std::uint64_t count = std::min(64 - page % 64, end - page);
    if (visit(leaf->words[page % kPagesInLeaf / 64], ~std::uint64_t{0} >> (64 - count) << page % 64))
      return true;
    page += count;
  }
  return false;
}

// Null if it cannot.
PageSet::Leaf* PageSet::make_leaf(std::uint64_t index) {
  if (index >= leaves_.size()) return nullptr;
  if (leaves_[index] != nullptr) return leaves_[index];
  const std::int64_t zeros =
      raw_call(SYS_mmap, 0, sizeof(Leaf), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return zeros < 0 ? nullptr : leaves_[index] = reinterpret_cast<Leaf*>(zeros);
}

void PageSet::add(PageRange pages) {
  for (std::uint64_t group = pages.start / kPageSize / kPagesInGroup;
       group * kPagesInGroup < pages.end / kPageSize && !overflowed_; ++group) {
    if (Leaf* leaf = make_leaf(group / 64)) {
      leaf->groups |= std::uint64_t{1} << group % 64;
    } else {
      overflowed_ = true;
    }
  }
  any_word(pages, [](Word& word, std::uint64_t bits) {
    word.store(word.load(std::memory_order_relaxed) | bits, std::memory_order_relaxed);
    return false;
  });
}

void PageSet::remove(PageRange pages) {
  any_word(pages, [](Word& word, std::uint64_t bits) {
    const std::uint64_t old = word.load(std::memory_order_relaxed);
    if ((old & bits) != 0) word.store(old & ~bits, std::memory_order_relaxed);
    return false;
  });
}

bool PageSet::may_have_any_of(PageRange pages) {
  return !pages.empty() && (overflowed_ || any_word(pages, [](const Word& word, std::uint64_t bits) {
                              return (word.load(std::memory_order_relaxed) & bits) != 0;
                            }));
}

}  // namespace cnuas::rdma::preload
