#include "rdma/switch/spanning_tree.h"

#include "rdma/switch/ethernet_bridge.h"

namespace cnuas::rdma {

SpanningTree::SpanningTree(Scheduler& scheduler) : rebuild_(scheduler, [this] { rebuild(); }) {}

void SpanningTree::add_link(Switch& one, std::size_t one_port, Switch& other, std::size_t other_port) {
  const Link link{{node_of(one), one_port}, {node_of(other), other_port}};
  for (const End& end : {link.one, link.other}) nodes_[end.node].link_at_port[end.port] = links_.size();
  reconsider(links_.emplace_back(link));
  rebuild_.arm_at_once();  // once for all the links of a lab
}

std::size_t SpanningTree::node_of(Switch& device) {
  const auto [place, is_new] = node_numbers_.emplace(&device, nodes_.size());
  const std::size_t node = place->second;
  if (is_new) {
    nodes_.push_back({&device, {}, device.port_observers().add([this, node](std::size_t port) {
                        const auto found = nodes_[node].link_at_port.find(port);
                        if (found != nodes_[node].link_at_port.end() && reconsider(links_[found->second]))
                          rebuild();
                      })});
  }
  return node;
}

bool SpanningTree::carries_ethernet(const Link& link) const {
  return nodes_[link.one.node].device->carries(link.one.port, LinkLayer::kEthernet) &&
         nodes_[link.other.node].device->carries(link.other.port, LinkLayer::kEthernet);
}

// The end of a broken link is left open, for a client that has taken the cable's place.
void SpanningTree::apply(const Link& link) {
  const bool blocked = !link.in_tree && carries_ethernet(link);
  for (const End& end : {link.one, link.other})
    nodes_[end.node].device->ethernet().set_blocked(end.port, blocked);
}

// True if the tree needs rebuilding. A link that comes up is blocked until then, so there is never a loop.
bool SpanningTree::reconsider(Link& link) {
  const bool was_usable = std::exchange(link.usable, carries_ethernet(link));
  link.in_tree = link.in_tree && link.usable;
  apply(link);
  return link.usable != was_usable;
}

// Breadth first from the first switch of each island, which keeps paths short.
void SpanningTree::rebuild() {
  std::vector<bool> reached(nodes_.size());
  std::vector<bool> chosen(links_.size());
  std::vector<std::size_t> queue;
  for (std::size_t root = 0; root < nodes_.size(); ++root) {
    if (reached[root]) continue;
    reached[root] = true;
    queue.assign(1, root);
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const auto& [port, number] : nodes_[queue[next]].link_at_port) {
        const Link& link = links_[number];
        const std::size_t far = link.one.node == queue[next] ? link.other.node : link.one.node;
        if (reached[far] || !carries_ethernet(link)) continue;
        reached[far] = true;
        chosen[number] = true;
        queue.push_back(far);
      }
    }
  }

  bool changed = false;
  for (std::size_t number = 0; number < links_.size(); ++number) {
    if (links_[number].in_tree == chosen[number]) continue;
    changed = true;
    links_[number].in_tree = chosen[number];
    apply(links_[number]);
  }
  if (!changed) return;
  // Any address may now lie in another direction.
  for (const Node& node : nodes_) node.device->ethernet().forget_addresses();
}

}  // namespace cnuas::rdma
