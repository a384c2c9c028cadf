#pragma once

#include <map>

#include "predict/network/time_sort.h"

namespace cnuas::predict {

// Packets on their way to a node, in the order in which they were sent. One thread at a time writes to it.
struct alignas(64) Inbox {
  Batch<Packet> packets;
  Nanos earliest = kNoTime;

  Packet& push(Nanos arrival) {
    earliest = std::min(earliest, arrival);
    return packets.push();
  }
};

// All that is on the links towards one switch or host.
class Mailbox {
 public:
  explicit Mailbox(unsigned inboxes) : inboxes_(inboxes) {}

  Inbox& inbox(unsigned share) { return inboxes_[share % inboxes_.size()]; }
  std::span<const Inbox> inboxes() const { return inboxes_; }
  Nanos earliest() const {
    Nanos earliest = far_earliest_;
    for (const Inbox& inbox : inboxes_) earliest = std::min(earliest, inbox.earliest);
    return earliest;
  }
  std::uint32_t near_packets() const {
    std::uint32_t count = 0;
    for (const Inbox& inbox : inboxes_) count += inbox.packets.size();
    return count;
  }

  // Takes out the packets that arrive before `until`, and gives them in order, in `room`. Those that arrive
  // `reach` or more after it are set aside, so that a long link's are not looked at in every turn.
  std::span<Packet> take(Nanos until, Nanos reach, bool nearly_sorted, TimeSort& sorter, Batch<Packet>& room);

  // Gives all of the packets, in order. Whoever changes their times must call `gather` again.
  std::span<Packet> gather();
  void archive(Archive& archive);

 private:
  void bring_near(Nanos before);

  Array<Inbox> inboxes_;  // one for each share of the stations
  Nanos far_earliest_ = kNoTime;
  std::multimap<Moment, Packet> far_;
};

}  // namespace cnuas::predict
