// Puts items in the order of their `when`. Items of one moment keep their order.
#pragma once

#include <bit>
#include <vector>

#include "predict/network/fifo.h"
#include "predict/network/packet.h"

namespace cnuas::predict {

// It takes linear time, if few items are far from their places.
template <typename Item>
void sort_nearly_sorted(std::span<Item> items) {
  std::size_t moves_left = 16 * items.size();
  for (std::size_t next = 1; next < items.size(); ++next) {
    if (!(items[next].when < items[next - 1].when)) [[likely]]
      continue;
    const Item item = items[next];
    std::size_t place = next;
    for (; place > 0 && item.when < items[place - 1].when; --place) items[place] = items[place - 1];
    items[place] = item;
    if (next - place >= moves_left) [[unlikely]]
      return std::stable_sort(items.begin(), items.end(),
                              [](const Item& a, const Item& b) { return a.when < b.when; });
    moves_left -= next - place;
  }
}

// A counting sort, with a few buckets for each item, so that nearly all are alone in theirs.
class TimeSort {
 public:
  // `for_each(visit)` must visit the same `count` items each time, and none before `from`. They are copied to
  // `sorted`: first those before `until`, in order, whose count is the result; and then the rest, as they
  // came.
  template <typename Item, typename ForEach>
  std::uint32_t sort(std::uint32_t count, Nanos from, Nanos until, ForEach for_each, Item* sorted) {
    const std::uint64_t origin = Moment(from, Moment::kStart, 0).word();
    const std::uint64_t span = Moment(until, Moment::kStart, 0).word() - origin;
    const auto shift =
        std::max<std::uint64_t>(Moment::kTimeShift - 1, std::bit_width(span / (kBucketsForEach * count)));
    const std::uint64_t late = ((span - 1) >> shift) + 1;
    const auto bucket = [=](const Item& item) {
      const std::uint64_t offset = item.when.word() - origin;
      return offset < span ? offset >> shift : late;
    };
    places_.assign(late + 1, 0);
    std::uint32_t* const places = places_.data();
    for_each([=](const Item& item) { ++places[bucket(item)]; });
    std::uint32_t due = 0;
    for (std::uint64_t index = 0; index < late; ++index) due += std::exchange(places[index], due);
    places[late] = due;
    for_each([=](const Item& item) { sorted[places[bucket(item)]++] = item; });
    sort_nearly_sorted(std::span(sorted, due));
    return due;
  }

 private:
  static constexpr std::uint64_t kBucketsForEach = 4;

  std::vector<std::uint32_t> places_;
};

}  // namespace cnuas::predict
