// Out-of-order placement, for packets that take different paths. The receiver writes each where it belongs,
// and its ACKs say how many lie beyond the first gap, which keeps the sender's window open. A gap is no sign
// of a loss, so only the sender's timer recovers one.
#pragma once

#include "predict/network/transport/recovery.h"

namespace cnuas::predict::out_of_order {

inline Receipt receive(Receiver& receiver, const Packet& data) {
  if (data.sequence == receiver.expected) {
    ++receiver.expected;
    for (; receiver.placed_ahead != 0 && receiver.placed.contains(receiver.expected, receiver.expected);
         --receiver.placed_ahead)
      receiver.placed.erase(receiver.expected++);
    return Receipt::kInOrder;
  }
  if (data.sequence < receiver.expected || receiver.placed.contains(receiver.expected, data.sequence))
    return Receipt::kDuplicate;
  receiver.placed.insert(receiver.expected, data.sequence);
  ++receiver.placed_ahead;
  return Receipt::kPlacedAhead;
}

inline std::uint32_t note_for_ack(const Receiver& receiver) { return receiver.placed_ahead; }

// ACKs pass one another too, so the one that knows of the most packets counts.
inline void acknowledge(Sender& sender, const Packet& ack) {
  const std::uint32_t arrived = std::max(sender.acked + sender.placed_ahead, ack.sequence + ack.note);
  take_cumulative_ack(sender, ack);
  sender.placed_ahead = arrived - sender.acked;
}

}  // namespace cnuas::predict::out_of_order
