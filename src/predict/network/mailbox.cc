#include "predict/network/mailbox.h"

namespace cnuas::predict {
namespace {

constexpr std::uint32_t kFewPackets = 12;

}  // namespace

std::span<Packet> Mailbox::take(Nanos until, Nanos reach, bool nearly_sorted, TimeSort& sorter,
                                Batch<Packet>& room) {
  const Nanos from = earliest();
  if (from >= until) return {};
  if (far_earliest_ < until + reach) [[unlikely]]
    bring_near(until + reach);
  const std::uint32_t count = near_packets();
  Packet* const sorted = room.room_for(count);
  const auto for_each = [this](auto visit) {
    for (const Inbox& inbox : inboxes_) {
      for (const Packet& packet : inbox.packets) visit(packet);
    }
  };
  std::uint32_t due = 0;
  if (nearly_sorted || count <= kFewPackets) {
    Packet* next = sorted;
    for_each([&](const Packet& packet) {
      *next++ = packet;
      due += packet.when.time() < until ? 1 : 0;
    });
    sort_nearly_sorted(std::span(sorted, count));
  } else {
    due = sorter.sort(count, from, until, for_each, sorted);
  }

  for (Inbox& inbox : inboxes_) {
    inbox.packets.resize(0);
    inbox.earliest = kNoTime;
  }
  // The first inbox is read first, so these stay ahead of what their links bring in the same nanosecond.
  for (const Packet& packet : std::span(sorted + due, sorted + count)) {
    const Nanos arrival = packet.when.time();
    if (arrival < until + reach) [[likely]] {
      inboxes_[0].push(arrival) = packet;
    } else {
      far_.emplace(packet.when, packet);
      far_earliest_ = std::min(far_earliest_, arrival);
    }
  }
  return {sorted, due};
}

void Mailbox::bring_near(Nanos before) {
  Batch<Packet>& near = inboxes_[0].packets;
  const std::uint32_t later = near.size();
  for (; !far_.empty() && far_.begin()->first.time() < before; far_.erase(far_.begin()))
    inboxes_[0].push(far_.begin()->first.time()) = far_.begin()->second;
  std::rotate(near.begin(), near.begin() + later, near.end());
  far_earliest_ = far_.empty() ? kNoTime : far_.begin()->first.time();
}

std::span<Packet> Mailbox::gather() {
  if (!far_.empty()) bring_near(kNoTime);
  Inbox& first = inboxes_[0];
  for (Inbox& other : std::span(inboxes_).subspan(1)) {
    for (const Packet& packet : other.packets) first.packets.push() = packet;
    other.packets.resize(0);
    other.earliest = kNoTime;
  }
  sort_nearly_sorted(first.packets.items());
  first.earliest = first.packets.size() == 0 ? kNoTime : first.packets.begin()->when.time();
  return first.packets.items();
}

void Mailbox::archive(Archive& archive) {
  const std::span<Packet> all = gather();
  std::vector<Packet> packets(all.begin(), all.end());
  archive(packets);
  if (!archive.restoring()) return;
  for (const Packet& packet : packets) inboxes_[0].push(packet.when.time()) = packet;
}

}  // namespace cnuas::predict
