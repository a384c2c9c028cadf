// Puts items in the order of their `when`. Items of one moment keep their order.
#pragma once

#include <bit>
#include <cstring>
#include <vector>

#include "predict/network/fifo.h"
#include "predict/network/packet.h"

namespace cnuas::predict {

// It takes linear time, if few items are far from their places.
template <typename Item>
void sort_nearly_sorted(std::span<Item> items) {
  std::ptrdiff_t moves_left = 16 * std::ssize(items);
  const auto sooner = [](const Item& a, const Item& b) { return a.when < b.when; };
  Item* const first = items.data();
  Item* const end = first + items.size();
  for (Item* next = first; (next = std::is_sorted_until(next, end, sooner)) != end;) {
    const Item item = *next;
    Item* place = next;
    do {
      *place = place[-1];
    } while (--place != first && sooner(item, place[-1]));
    *place = item;
    if ((moves_left -= next - place) < 0) [[unlikely]]
      return std::stable_sort(first, end, sooner);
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
    const std::uint64_t end = Moment(until, Moment::kStart, 0).word();
    const std::uint64_t span = end - Moment(from, Moment::kStart, 0).word();
    const auto shift =
        std::max<std::uint64_t>(Moment::kTimeShift - 1, std::bit_width(span / (kBucketsForEach * count)));
    const std::uint64_t late = (((span - 1) >> shift) | (kLanes - 1)) + 1;
    const std::uint64_t origin = end - (late << shift);
    const auto bucket = [=](const Item& item) {
      return std::min((item.when.word() - origin) >> shift, late);
    };
    places_.assign(late + 1, 0);
    std::uint32_t* const places = places_.data();
    for_each([=](const Item& item) { ++places[bucket(item)]; });
    const std::uint32_t due = places[late] = turn_counts_into_places(places, late);
    for_each([=](const Item& item) { sorted[places[bucket(item)]++] = item; });
    sort_nearly_sorted(std::span(sorted, due));
    return due;
  }

 private:
  static constexpr std::uint64_t kBucketsForEach = 4;
  static constexpr std::uint64_t kLanes = 4;

  static std::uint32_t turn_counts_into_places(std::uint32_t* counts, std::uint64_t buckets) {
    using Lanes [[gnu::vector_size(kLanes * sizeof(std::uint32_t))]] = std::uint32_t;
    Lanes before{};
    for (std::uint32_t* next = counts; next != counts + buckets; next += kLanes) {
      Lanes own;
      std::memcpy(&own, next, sizeof(own));
      Lanes sums = own + __builtin_shufflevector(Lanes{}, own, 0, 4, 5, 6);
      sums += __builtin_shufflevector(Lanes{}, sums, 0, 1, 4, 5) + before;
      before = __builtin_shufflevector(sums, sums, 3, 3, 3, 3);
      sums -= own;
      std::memcpy(next, &sums, sizeof(sums));
    }
    return before[0];
  }

  std::vector<std::uint32_t> places_;
};

}  // namespace cnuas::predict
