#include "rdma/subnet/routing.h"

namespace cnuas::rdma::subnet {

Router::Router(SubnetMap& map) {
  std::size_t highest_lid = 0;
  std::vector<std::size_t> vertex_of(map.nodes.size());
  for (std::size_t index = 0; index < map.nodes.size(); ++index) {
    highest_lid = std::max<std::size_t>(highest_lid, raw(map.nodes[index].lid));
    vertex_of[index] = switches_.size();
    if (map.nodes[index].is_switch()) switches_.push_back({&map.nodes[index]});
  }
  for (Vertex& vertex : switches_) {
    vertex.node->linear.assign((highest_lid / LinearBlock::kLids + 1) * LinearBlock::kLids, kNoRoute);
    for (std::size_t number = 1; number < vertex.node->ports.size(); ++number) {
      const std::optional<LinkEnd>& peer = vertex.node->ports[number].peer;
      if (!peer) continue;
      const auto port = static_cast<PortNumber>(number);
      if (map.nodes[peer->node].is_switch()) {
        vertex.hops.push_back({vertex_of[peer->node], port});
      } else {
        vertex.adapters.emplace_back(map.nodes[peer->node].lid, port);
      }
    }
  }
}

bool Router::advance() {
  if (next_ == switches_.size()) return false;
  const Vertex& destination = switches_[next_];
  measure_from(next_++);
  route(destination.node->lid, 0);
  for (const auto& [lid, port] : destination.adapters) route(lid, port);
  return true;
}

void Router::measure_from(std::size_t destination) {
  std::vector<int> distance(switches_.size(), -1);
  distance[destination] = 0;
  nearest_first_.assign(1, destination);
  for (std::size_t next = 0; next < nearest_first_.size(); ++next) {
    const std::size_t here = nearest_first_[next];
    switches_[here].closer.clear();
    for (Hop& hop : switches_[here].hops) {
      if (distance[hop.to] < 0) {
        distance[hop.to] = distance[here] + 1;
        nearest_first_.push_back(hop.to);
      } else if (distance[hop.to] < distance[here]) {
        switches_[here].closer.push_back(&hop);
      }
    }
  }
}

// From the farthest switch inwards, so that each knows how many adapters' traffic it passes on. Counting
// table entries instead would charge a port for routes that nobody takes, and leave most core links of a tree
// idle.
void Router::route(Lid lid, PortNumber last_port) {
  const bool carries_data = last_port != 0;
  for (Vertex& vertex : switches_) vertex.senders = carries_data ? vertex.adapters.size() : 0;
  for (std::size_t i = nearest_first_.size() - 1; i > 0; --i) {
    Vertex& vertex = switches_[nearest_first_[i]];
    Hop& best = **std::ranges::min_element(vertex.closer, {}, &Hop::pairs);
    vertex.node->linear[raw(lid)] = best.port;
    best.pairs += vertex.senders;
    switches_[best.to].senders += vertex.senders;
  }
  switches_[nearest_first_[0]].node->linear[raw(lid)] = last_port;
}

void route_group(const SubnetMap& map, Lid group, const std::vector<GroupMember>& members,
                 std::vector<MulticastBlocks>& tables) {
  const std::uint32_t number = raw(group) - raw(Lid::kFirstMulticast);
  const auto add = [&](const LinkEnd& end) {
    const std::size_t position = end.port / MulticastBlock::kPorts;
    const auto modifier = static_cast<std::uint32_t>(position << MulticastBlock::kPositionShift |
                                                     number / MulticastBlock::kGroups);
    Big16& mask = tables[end.node][modifier].port_masks[number % MulticastBlock::kGroups];
    mask = static_cast<std::uint16_t>(mask | 1 << end.port % MulticastBlock::kPorts);
  };
  for (const GroupMember& member : members) {
    for (std::size_t index = member.node; index != 0;) {
      const MappedNode& node = map.nodes[index];
      const LinkEnd above = *node.ports[node.info.local_port].peer;
      if (node.is_switch()) add({index, node.info.local_port});
      if (member.receives) add(above);
      index = above.node;
    }
  }
}

}  // namespace cnuas::rdma::subnet
