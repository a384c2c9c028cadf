// Keeps Ethernet from circling in a fabric with loops, by blocking the links that a tree does not need.
// It stands in for the spanning tree protocol, whose seconds of listening would delay every lab's start.
#pragma once

#include <map>
#include <vector>

#include "rdma/switch/switch.h"

namespace cnuas::rdma {

// The switches must outlive it. InfiniBand is not affected, and uses every link.
class SpanningTree {
 public:
  explicit SpanningTree(Scheduler& scheduler);

  // Name every cable between two switches, before or after plugging it in. The tree follows by itself when
  // a link goes up or down or a port changes mode.
  void add_link(Switch& one, std::size_t one_port, Switch& other, std::size_t other_port);

 private:
  struct End {
    std::size_t node = 0;
    std::size_t port = 0;
  };
  struct Link {
    End one, other;
    bool in_tree = false;
    bool usable = false;  // for Ethernet, when last looked at
  };
  struct Node {
    Switch* device = nullptr;
    std::map<std::size_t, std::size_t> link_at_port;
    Subscription subscription;
  };

  std::size_t node_of(Switch& device);
  bool carries_ethernet(const Link& link) const;
  void apply(const Link& link);
  bool reconsider(Link& link);
  void rebuild();

  std::map<const Switch*, std::size_t> node_numbers_;
  std::vector<Node> nodes_;
  std::vector<Link> links_;
  Timer rebuild_;
};

}  // namespace cnuas::rdma
