// RoCE's own recovery. The receiver keeps only what comes in order, and the sender starts again from the
// first packet that is missing.
#pragma once

#include "predict/network/transport/recovery.h"

namespace cnuas::predict::go_back_n {

inline Receipt receive(Receiver& receiver, const Transport& transport, const Packet& data, Nanos now) {
  if (data.sequence == receiver.expected) [[likely]] {
    ++receiver.expected;
    return Receipt::kInOrder;
  }
  if (data.sequence < receiver.expected) return Receipt::kDuplicate;
  if (receiver.last_nacked == receiver.expected && now < receiver.next_nack_at) return Receipt::kIgnored;
  receiver.last_nacked = receiver.expected;
  receiver.next_nack_at = now + transport.nack_interval.count();
  return Receipt::kNacked;
}

inline void acknowledge(Sender& sender, const Packet& ack) {
  take_cumulative_ack(sender, ack);
  if (ack.kind == Packet::Kind::kNack) [[unlikely]]
    rewind(sender);
}

}  // namespace cnuas::predict::go_back_n
