// The shapes that NCCL lays over a group: its rings and trees, and which GPUs use their adapters for it.
// NCCL finds them by a search (graph/search.cc and connect.cc). These are what that finds on servers whose
// GPUs are all joined by NVLink and have an adapter each.
#pragma once

#include "predict/network/wiring.h"

namespace cnuas::predict {

class Communicator {
 public:
  // NCCL calls the members in one NVLink domain a node. Those with an adapter come first.
  using Node = std::vector<NodeId>;

  Communicator(const std::vector<NodeId>& ranks, const Wiring& wiring);

  const std::vector<Node>& nodes() const { return nodes_; }
  std::uint32_t node_count() const { return static_cast<std::uint32_t>(nodes_.size()); }
  std::uint32_t size() const { return size_; }
  // Rings or trees that each have an adapter of their own; 1 inside a node.
  std::uint32_t channels() const;
  // The first so many members of each node reduce for it, under NVLS and SHARP.
  std::uint32_t heads() const;
  // Whether each node has more than two members and an NVSwitch that joins them.
  bool suits_nvls() const { return suits_nvls_; }
  // Of the fastest member, in bytes a nanosecond: NCCL knows nothing of a link that has become slow.
  double nvlink_rate() const { return nvlink_rate_; }
  double adapter_rate() const { return adapter_rate_; }

  // A node's members as a channel's ring passes them. It enters at the first and leaves at the last.
  // With `alternate`, neighbouring nodes swap the two, so that the last one's own adapter is on the right
  // rail.
  Node ring_through(std::uint32_t node, std::uint32_t channel, bool alternate) const;
  bool can_alternate() const { return node_count() % 2 == 0 && channels() % 2 == 0; }

 private:
  std::vector<Node> nodes_;
  std::uint32_t size_;
  std::uint32_t adapters_ = 0;  // in the node that has fewest
  bool suits_nvls_ = true;
  double nvlink_rate_ = 0;
  double adapter_rate_ = 0;
};

// A node's parent in tree 0 or 1 of NCCL's double binary tree; nothing for the root. A node that has children
// in one tree is a leaf of the other.
std::optional<std::uint32_t> tree_parent(std::uint32_t node, std::uint32_t nodes, std::uint32_t tree);

}  // namespace cnuas::predict
