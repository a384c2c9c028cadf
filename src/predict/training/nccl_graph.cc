#include "predict/training/nccl_graph.h"

#include <algorithm>

namespace cnuas::predict {
namespace {

constexpr std::uint32_t kMaxSearchedChannels = 16;
constexpr std::uint32_t kMaxHeads = 32;

// The lowest bit that is set is a node's height.
std::optional<std::uint32_t> binary_tree_parent(std::uint32_t node, std::uint32_t nodes) {
  if (node == 0) return std::nullopt;
  const std::uint32_t height = node & -node;
  const std::uint32_t above = (node - height) | 2 * height;
  return above < nodes ? above : node - height;
}

}  // namespace

Communicator::Communicator(const std::vector<NodeId>& ranks, const Wiring& wiring)
    : size_(static_cast<std::uint32_t>(ranks.size())), adapters_(size_) {
  std::map<NodeId, std::size_t> node_of_domain;
  for (const NodeId rank : ranks) {
    const auto [node, added] = node_of_domain.try_emplace(wiring[rank].domain, nodes_.size());
    if (added) nodes_.emplace_back();
    nodes_[node->second].push_back(rank);
    nvlink_rate_ = std::max(nvlink_rate_, wiring[rank].nvlink_rate.bytes_per_nanosecond());
    adapter_rate_ = std::max(adapter_rate_, wiring[rank].adapter_rate.bytes_per_nanosecond());
  }
  for (Node& node : nodes_) {
    std::sort(node.begin(), node.end());
    const auto without = std::stable_partition(node.begin(), node.end(), [&](NodeId gpu) {
      return nodes_.size() == 1 || !wiring[gpu].adapter_rate.is_zero();
    });
    adapters_ = std::clamp(static_cast<std::uint32_t>(without - node.begin()), 1U, adapters_);
    const std::vector<NodeId>& nvswitches = wiring[node.front()].nvswitches;
    suits_nvls_ &= node.size() > 2 && !nvswitches.empty() &&
                   std::all_of(node.begin(), node.end(),
                               [&](NodeId gpu) { return wiring[gpu].nvswitches == nvswitches; });
  }
}

std::uint32_t Communicator::channels() const {
  return nodes_.size() == 1 ? 1 : std::min(adapters_, kMaxSearchedChannels);
}

std::uint32_t Communicator::heads() const { return std::min(adapters_, kMaxHeads); }

Communicator::Node Communicator::ring_through(std::uint32_t node, std::uint32_t channel,
                                              bool alternate) const {
  const Node& members = nodes_[node];
  const std::size_t count = members.size();
  const std::size_t entry = alternate ? channel ^ node % 2 : channel;
  Node order(count);
  for (std::size_t step = 0; step < count; ++step)
    order[step] = members[nodes_.size() == 1 ? step : (entry + count - step) % count];
  if (alternate) {
    const auto exit = std::find(order.begin(), order.end(), members[entry ^ 1]);
    std::rotate(exit, exit + 1, order.end());
  }
  return order;
}

std::optional<std::uint32_t> tree_parent(std::uint32_t node, std::uint32_t nodes, std::uint32_t tree) {
  if (tree == 0) return binary_tree_parent(node, nodes);
  // The second is the first mirrored, or for an odd count shifted by one.
  const bool mirror = nodes % 2 == 0;
  const auto parent = binary_tree_parent(mirror ? nodes - 1 - node : (node + nodes - 1) % nodes, nodes);
  if (!parent) return std::nullopt;
  return mirror ? nodes - 1 - *parent : (*parent + 1) % nodes;
}

}  // namespace cnuas::predict
