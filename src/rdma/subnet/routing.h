// Forwarding tables for any topology.
#pragma once

#include "rdma/subnet/subnet_map.h"

namespace cnuas::rdma::subnet {

// Fills in every switch's linear table with shortest paths. Among equals a switch takes the port that carries
// the fewest pairs of adapters so far, which spreads a fat tree's traffic evenly at every level.
class Router {
 public:
  // Every node has its LID already.
  explicit Router(SubnetMap& map);

  // Routes to one more switch and its adapters, so that a large subnet does not hold up the lab.
  // False when there is none left.
  bool advance();

 private:
  struct Hop {
    std::size_t to = 0;  // an index into switches_
    PortNumber port = 0;
    std::uint64_t pairs = 0;
  };
  struct Vertex {
    MappedNode* node = nullptr;
    std::vector<Hop> hops;
    std::vector<std::pair<Lid, PortNumber>> adapters;
    // For the destination in hand.
    std::vector<Hop*> closer;
    std::uint64_t senders = 0;
  };

  void measure_from(std::size_t destination);
  void route(Lid lid, PortNumber last_port);

  std::vector<Vertex> switches_;
  std::vector<std::size_t> nearest_first_;
  std::size_t next_ = 0;
};

struct GroupMember {
  std::size_t node = 0;
  bool receives = true;
};

// Adds the group to `tables`, which has an entry per node. It travels on the tree along which the nodes were
// found, pruned to its members.
void route_group(const SubnetMap& map, Lid group, const std::vector<GroupMember>& members,
                 std::vector<MulticastBlocks>& tables);

}  // namespace cnuas::rdma::subnet
