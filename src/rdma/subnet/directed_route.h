// How a directed SMP finds its way before there are any forwarding tables: along a list of ports, which may
// have a leg routed by LID before it and another after it.
#pragma once

#include <optional>

#include "rdma/subnet/smp.h"

namespace cnuas::rdma::subnet {

struct DirectedStep {
  enum class Kind {
    kDiscard,
    kArrived,  // it is for this node
    kByPort,
    kByLid,
    kAsAddressed,  // its first leg is routed by LID, to wherever its sender said
  };

  Kind kind = Kind::kDiscard;
  std::uint8_t port = 0;
  Lid lid = Lid::kNone;
};

// Moves the hop pointer, and notes the way back. `entry` is absent for an SMP that starts at this node.
DirectedStep advance(Smp& smp, const NodeInfo& node, std::optional<std::uint8_t> entry);

}  // namespace cnuas::rdma::subnet
