// What the ways of recovering from a loss have in common.
#pragma once

#include <algorithm>

#include "predict/network/flow_table.h"
#include "predict/network/packet.h"

namespace cnuas::predict {

// What a receiver makes of a data packet.
enum class Receipt : std::uint8_t {
  kInOrder,
  kPlacedAhead,  // kept, though an earlier one is missing
  kDuplicate,    // answered, because the first ACK may have been lost
  kNacked,
  kIgnored,
};

inline void rewind(Sender& sender) {
  sender.next = sender.acked;
  sender.rewound = true;
}

inline void take_cumulative_ack(Sender& sender, const Packet& ack) {
  sender.acked = std::max(sender.acked, ack.sequence);
  sender.next = std::max(sender.next, sender.acked);
}

}  // namespace cnuas::predict
