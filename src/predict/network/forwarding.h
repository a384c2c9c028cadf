#pragma once

#include <span>
#include <vector>

#include "predict/network/route.h"
#include "predict/network/settings.h"

namespace cnuas::predict {

// The switches' tables, for packets whose route is chosen on the way. The Router fills them as they are
// needed.
struct Forwarding {
  struct Choices {
    std::uint32_t first = 0;  // in `hops`
    std::uint32_t count = 0;
  };
  struct LastHop {
    NodeId from = 0;
    Hop hop = 0;
  };
  struct Destination {
    std::vector<LastHop> last_hops;
    std::uint32_t row = 0;  // where its choices begin; GPUs on the same switches share them
  };

  Routing routing = Routing::kEcmp;
  NodeId first_switch = 0;
  std::vector<Destination> destinations;  // by GPU
  std::vector<Choices> choices;           // by row and switch
  std::vector<Hop> hops;

  // Empty if a failure has left no path.
  std::span<const Hop> next_hops(NodeId from, NodeId gpu) const {
    const Destination& destination = destinations[gpu];
    if (destination.last_hops.empty()) return {};
    for (const LastHop& last : destination.last_hops) {
      if (last.from == from) return {&last.hop, 1};
    }
    const Choices& found = choices[destination.row + from - first_switch];
    return {hops.data() + found.first, found.count};
  }
};

}  // namespace cnuas::predict
