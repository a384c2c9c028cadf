#include "predict/network/wiring.h"

#include <algorithm>
#include <numeric>

namespace cnuas::predict {

Wiring::Wiring(const Topology& topology) : gpus_(topology.gpus) {
  std::vector<NodeId> parent(topology.nodes());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](NodeId node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  };
  for (PortId port = 0; port < topology.ports(); ++port) {
    const NodeId node = topology.node_of(port);
    if (!topology.is_gpu(node)) continue;
    const NodeId peer = topology.node_of(far_end(port));
    const Link& link = topology.link_of(port);
    Gpu& gpu = gpus_[node];
    if (!topology.is_nvlink(link)) {
      gpu.leaves.push_back(peer);
      gpu.adapter_rate += link.rate;
      continue;
    }
    gpu.nvlink_rate += link.rate;
    gpu.nvlink_delay = std::max(gpu.nvlink_delay, link.delay);
    if (topology.is_gpu(peer)) {
      gpu.mesh[peer] += link.rate;
    } else {
      gpu.nvswitches.insert(std::upper_bound(gpu.nvswitches.begin(), gpu.nvswitches.end(), peer), peer);
      gpu.switched_rate += link.rate;
    }
    const auto [first, second] = std::minmax({root(node), root(peer)});
    parent[second] = first;
  }
  std::vector<std::uint32_t> members(topology.gpus);
  for (NodeId gpu = 0; gpu < topology.gpus; ++gpu) {
    gpus_[gpu].domain = root(gpu);
    gpus_[gpu].place = members[gpus_[gpu].domain]++;
  }
}

bool Wiring::on_nvlink(NodeId one, NodeId other) const {
  const auto [gpu, peer] = std::minmax(one, other);
  if (gpu >= gpus_.size()) return false;
  const std::vector<NodeId>& own = gpus_[gpu].nvswitches;
  if (peer >= gpus_.size()) return std::binary_search(own.begin(), own.end(), peer);
  const std::vector<NodeId>& theirs = gpus_[peer].nvswitches;
  return in_mesh(gpu, peer) ||
         std::find_first_of(own.begin(), own.end(), theirs.begin(), theirs.end()) != own.end();
}

}  // namespace cnuas::predict
