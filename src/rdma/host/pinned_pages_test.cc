#include "rdma/host/pinned_pages.h"

#include <gmock/gmock.h>

#include <set>

#include "base/random.h"

namespace cnuas::rdma::host {
namespace {

constexpr PageRange pages(std::uint64_t first, std::uint64_t end) {
  return {first * kPageSize, end * kPageSize};
}

// Where each byte of a region is, or 0 if it is lost.
std::uint64_t address_of(const PinnedPages& pinned, std::span<const Extent> region, std::uint64_t offset) {
  while (offset >= region.front().length) {
    offset -= region.front().length;
    region = region.subspan(1);
  }
  const PinnedPages::Place place = pinned.locate({region.front().address + offset, 1});
  return place.is_lost ? 0 : place.bytes.address;
}

TEST(PinnedPages, ANewRegionAtAnOldAddressHasPagesOfItsOwn) {
  PinnedPages pinned;
  const auto old_region = pinned.pin({0x1010, 0x2000});
  pinned.set_aside(pages(2, 3), 0x9000);
  const auto new_region = pinned.pin({0x1010, 0x2000});
  EXPECT_EQ(address_of(pinned, old_region, 0), 0x1010);
  EXPECT_EQ(address_of(pinned, old_region, 0x1000), 0x9010);
  EXPECT_EQ(address_of(pinned, new_region, 0x1000), 0x2010);
}

TEST(PinnedPages, PagesStayAsideUntilTheirLastRegionGoes) {
  PinnedPages pinned;
  const auto first = pinned.pin({0x1000, 16}), second = pinned.pin({0x1800, 16});
  pinned.set_aside(pages(1, 2), 0x9000);
  pinned.unpin(first);
  EXPECT_TRUE(pinned.take_unused().empty());
  pinned.unpin(second);
  EXPECT_EQ(pinned.take_unused(), pages(9, 10));
  EXPECT_TRUE(pinned.take_unused().empty());
}

TEST(PinnedPages, WhatIsSetAsideForARegionThatHasJustGoneIsUnusedAtOnce) {
  PinnedPages pinned;
  pinned.unpin(pinned.pin({0x1000, 0x2000}));
  pinned.set_aside(pages(1, 3), 0x9000);
  EXPECT_EQ(pinned.take_unused(), pages(9, 11));
}

TEST(PinnedPages, BorrowedMemoryIsNotKept) {
  PinnedPages pinned;
  const auto region = pinned.borrow({0x1010, 0x2000});
  EXPECT_EQ(address_of(pinned, region, 0x1000), 0x2010);
  EXPECT_TRUE(pinned.first_pinned(pages(0, 9)).empty());
}

// The model gives each page a frame, as Linux does, and a region is a list of frames.
class PinnedPagesModel : public testing::Test {
 protected:
  static constexpr std::uint64_t kPages = 48;
  using Frame = std::shared_ptr<std::uint64_t>;  // its page number now, or 0
  struct Region {
    std::vector<Extent> bus;
    std::uint64_t lead;
    std::vector<Frame> frames;
  };

  void add_region(std::uint64_t first, std::uint64_t end) {
    const std::uint64_t lead = random_.below(100);
    Region region{pinned_.pin({first * kPageSize + lead, (end - first) * kPageSize - 100}), lead};
    for (std::uint64_t page = first; page < end; ++page) {
      region.frames.push_back(frames_[page].expired() ? std::make_shared<std::uint64_t>(page)
                                                      : frames_[page].lock());
      frames_[page] = region.frames.back();
    }
    regions_.push_back(std::move(region));
  }

  void remove_region(std::size_t index) {
    pinned_.unpin(regions_[index].bus);
    regions_.erase(regions_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  // With `to` 0 they are lost.
  void move_frames(std::uint64_t first, std::uint64_t end, std::uint64_t to) {
    for (std::uint64_t page = first; page < end; ++page) {
      const std::uint64_t now = to == 0 ? 0 : to + page - first;
      const Frame frame = std::exchange(frames_[page], {}).lock();
      if (frame) *frame = now;
      if (now != 0) frames_[now] = frame;
    }
  }

  void change_something() {
    const std::uint64_t first = 1 + random_.below(kPages), end = first + 1 + random_.below(8);
    const std::uint64_t to = end + random_.below(8);
    switch (random_.below(7)) {
      case 0: pinned_.lose(pages(first, end)); return move_frames(first, end, 0);
      case 1:
        pinned_.move(pages(first, end), to * kPageSize);
        move_frames(to, to + end - first, 0);
        return move_frames(first, end, to);
      case 2:
        pinned_.set_aside(pages(first, end), next_aside_ * kPageSize);
        move_frames(first, end, next_aside_);
        for (std::uint64_t page = first; page < end; ++page) aside_.insert(next_aside_++);
        return;
      case 3:
      case 4: return add_region(first, end);
      default:
        if (!regions_.empty()) remove_region(random_.below(regions_.size()));
    }
  }

  void collect() {
    for (PageRange unused = pinned_.take_unused(); !unused.empty(); unused = pinned_.take_unused()) {
      for (std::uint64_t page = unused.start / kPageSize; page < unused.end / kPageSize; ++page) {
        ASSERT_TRUE(frames_[page].expired());
        ASSERT_EQ(aside_.erase(page), 1);
      }
    }
  }

  RandomStream random_{14};
  PinnedPages pinned_;
  std::map<std::uint64_t, std::weak_ptr<std::uint64_t>> frames_;
  std::vector<Region> regions_;
  std::set<std::uint64_t> aside_;
  std::uint64_t next_aside_ = 1000;
};

TEST_F(PinnedPagesModel, EveryRegionFollowsItsFramesAndNothingLeaks) {
  for (int step = 0; step < 3000; ++step) {
    change_something();
    collect();
    for (const Region& region : regions_) {
      for (std::size_t i = 0; i < region.frames.size(); ++i) {
        const std::uint64_t page = *region.frames[i];
        ASSERT_EQ(address_of(pinned_, region.bus, i * kPageSize),
                  page == 0 ? 0 : page * kPageSize + region.lead);
      }
    }
    const std::uint64_t page = 1 + random_.below(kPages);
    ASSERT_EQ(pinned_.first_pinned(pages(page, page + 1)).empty(), frames_[page].expired());
  }
  while (!regions_.empty()) remove_region(0);
  collect();
  EXPECT_THAT(aside_, testing::IsEmpty());
  EXPECT_TRUE(pinned_.first_pinned({0, kEndOfAddresses}).empty());
}

}  // namespace
}  // namespace cnuas::rdma::host
