#include "rdma/host/pinned_pages.h"

#include <algorithm>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::host {
namespace {

constexpr std::uint64_t kEndOfBus = std::uint64_t{1} << 63;

// The entry with the highest key that is not above `key`, or else the first.
template <typename Map>
auto at_or_before(Map& map, std::uint64_t key) {
  const auto after = map.upper_bound(key);
  return after == map.begin() ? after : std::prev(after);
}

}  // namespace

void PinnedPages::require_bus_addresses() const {
  if (next_bus_ > kEndOfBus) throw VerbError(ENOMEM, "the process has registered 8 EiB in all");
}

PinnedPages::Runs::iterator PinnedPages::add_run(PageRange pages) {
  const auto run =
      by_bus_.emplace_hint(by_bus_.end(), next_bus_, Run{.length = pages.length(), .address = pages.start});
  next_bus_ += pages.length();
  return run;
}

void PinnedPages::split_at(std::uint64_t address) {
  const auto found = at_or_before(by_address_, address);
  if (found == by_address_.end()) return;
  auto& [bus, head] = *found->second;
  if (address <= head.address || address >= head.address + head.length) return;
  Run tail = head;
  head.length = address - head.address;
  tail.length -= head.length;
  tail.address = address;
  by_address_.emplace(address, by_bus_.emplace(bus + head.length, tail).first);
}

std::vector<Extent> PinnedPages::pin(Extent bytes) {
  std::vector<Extent> extents;
  if (bytes.length == 0) return extents;
  require_bus_addresses();
  const PageRange pages = PageRange::covering(bytes.address, bytes.length);
  split_at(pages.start);
  split_at(pages.end);
  auto next = by_address_.lower_bound(pages.start);
  for (std::uint64_t at = pages.start; at < pages.end; ++next) {
    const std::uint64_t gap_end = next == by_address_.end() ? pages.end : std::min(next->first, pages.end);
    if (at < gap_end) next = by_address_.emplace_hint(next, at, add_run({at, gap_end}));
    auto& [bus, run] = *next->second;
    ++run.pins;
    const std::uint64_t from = std::max(at, bytes.address);
    at += run.length;
    append(extents, {bus + (from - run.address), std::min(at, bytes.address + bytes.length) - from});
  }
  return extents;
}

std::vector<Extent> PinnedPages::borrow(Extent bytes) {
  if (bytes.length == 0) return {};
  require_bus_addresses();
  auto& [bus, run] = *add_run(PageRange::covering(bytes.address, bytes.length));
  run.pins = 1;
  run.is_borrowed = true;
  return {{bus + bytes.address % kPageSize, bytes.length}};
}

void PinnedPages::unpin(std::span<const Extent> bus) {
  for (const Extent& extent : bus) {
    auto entry = at_or_before(by_bus_, extent.address);
    while (entry != by_bus_.end() && entry->first < extent.address + extent.length) {
      Run& run = entry->second;
      if (--run.pins != 0) {
        ++entry;
        continue;
      }
      if (const auto indexed = by_address_.find(run.address);
          indexed != by_address_.end() && indexed->second == entry) {
        by_address_.erase(indexed);
        if (run.is_aside) unused_.push_back({run.address, run.address + run.length});
      }
      entry = by_bus_.erase(entry);
    }
  }
}

PinnedPages::Place PinnedPages::locate(Extent bus) const {
  const auto& [start, run] = *at_or_before(by_bus_, bus.address);
  const std::uint64_t offset = bus.address - start;
  return {{run.address + offset, std::min(bus.length, run.length - offset)},
          run.is_protected,
          run.is_lost,
          run.is_borrowed};
}

PageRange PinnedPages::first_pinned(PageRange pages) const {
  PageRange found;
  for (auto entry = at_or_before(by_address_, pages.start);
       entry != by_address_.end() && entry->first < pages.end; ++entry) {
    const Run& run = entry->second->second;
    const PageRange part{std::max(run.address, pages.start), std::min(run.address + run.length, pages.end)};
    if (found.empty()) {
      found = part;
    } else if (part.start == found.end) {
      found.end = part.end;
    } else {
      break;
    }
  }
  return found.empty() ? PageRange{} : found;
}

std::vector<PinnedPages::Runs::iterator> PinnedPages::take_out(PageRange pages) {
  split_at(pages.start);
  split_at(pages.end);
  std::vector<Runs::iterator> runs;
  for (auto entry = by_address_.lower_bound(pages.start);
       entry != by_address_.end() && entry->first < pages.end; entry = by_address_.erase(entry)) {
    runs.push_back(entry->second);
  }
  return runs;
}

void PinnedPages::move(PageRange pages, std::uint64_t to) {
  const std::vector<Runs::iterator> runs = take_out(pages);
  // Pages can still be listed there only if they were unmapped behind the shim's back.
  lose({to, to + pages.length()});
  for (const auto run : runs) by_address_.emplace(run->second.address += to - pages.start, run);
}

void PinnedPages::set_aside(PageRange pages, std::uint64_t to) {
  move(pages, to);
  // A region may have gone since the shim asked, and then its pages are unused at once.
  std::uint64_t at = to;
  const std::uint64_t end = to + pages.length();
  for (auto entry = by_address_.lower_bound(to); entry != by_address_.end() && entry->first < end; ++entry) {
    Run& run = entry->second->second;
    run.is_aside = true;
    if (at < run.address) unused_.push_back({at, run.address});
    at = run.address + run.length;
  }
  if (at < end) unused_.push_back({at, end});
}

void PinnedPages::protect(PageRange pages) {
  for (const auto run : take_out(pages)) {
    run->second.is_protected = true;
    by_address_.emplace(run->second.address, run);
  }
}

void PinnedPages::lose(PageRange pages) {
  for (const auto run : take_out(pages)) run->second.is_lost = true;
}

PageRange PinnedPages::take_unused() {
  if (unused_.empty()) return {};
  const PageRange pages = unused_.back();
  unused_.pop_back();
  return pages;
}

void PinnedPages::abandon() {
  for (const auto entry : take_out({0, kEndOfAddresses})) {
    Run& run = entry->second;
    run.is_lost = true;
    if (run.is_aside) unused_.push_back({run.address, run.address + run.length});
  }
}

}  // namespace cnuas::rdma::host
