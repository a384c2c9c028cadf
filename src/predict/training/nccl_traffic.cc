#include "predict/training/nccl_traffic.h"

#include <algorithm>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

namespace cnuas::predict {
namespace {

class TrafficBuilder {
 public:
  TrafficBuilder(const Operation& operation, const Communicator& communicator, const Method& method,
                 const Topology& topology, const Wiring& wiring, const NcclSettings& settings)
      : operation_(operation),
        connections_(method.connections),
        bytes_(static_cast<double>(operation.bytes)),
        communicator_(communicator),
        nodes_(communicator.nodes()),
        topology_(topology),
        wiring_(wiring),
        settings_(settings) {}

  std::vector<Edge> take() { return std::move(edges_); }

  // The pair is taken to be part of a communicator that has the GPU for PXN.
  void send(NodeId from, NodeId to) {
    const NodeId on_rail = from - wiring_[from].place + wiring_[to].place;
    const bool relays = settings_.pxn && on_rail < topology_.gpus &&
                        !wiring_[on_rail].adapter_rate.is_zero() && wiring_.on_nvlink(from, on_rail);
    add(from, relays ? on_rail : from, bytes_);
    add(relays ? on_rail : from, to, bytes_, connections_);
  }

  // With PXN, data first changes rail over NVLink, and an adapter talks only to those on its own rail.
  void all_to_all(const Group& group, std::uint32_t group_index) {
    const std::uint32_t members = group.size();
    const auto routed = operation_.routing ? operation_.routing->pair_bytes(group_index, members)
                                           : std::vector<std::int64_t>();
    std::unordered_map<std::uint32_t, NodeId> on_rail;
    const auto seat = [&](NodeId in_domain_of, NodeId on_rail_of) {
      return wiring_[in_domain_of].domain << 16 | wiring_[on_rail_of].place;
    };
    for (const NodeId rank : group.ranks) {
      if (settings_.pxn && !wiring_[rank].adapter_rate.is_zero()) on_rail[seat(rank, rank)] = rank;
    }
    for (std::uint32_t from = 0; from < members; ++from) {
      // Each starts with its neighbour, so that no receiver is everybody's first.
      for (std::uint32_t distance = 1; distance < members; ++distance) {
        const std::uint32_t to = (from + distance) % members;
        const double bytes =
            routed.empty() ? bytes_ / members : static_cast<double>(routed[std::size_t{from} * members + to]);
        const NodeId source = group.ranks[from];
        const auto found = on_rail.find(seat(source, group.ranks[to]));
        const NodeId relay =
            found != on_rail.end() && wiring_.on_nvlink(source, found->second) ? found->second : source;
        add(source, relay, bytes);
        add(relay, group.ranks[to], bytes, connections_);
      }
    }
  }

  void rings(NodeId root) {
    const std::uint32_t channels = communicator_.channels();
    const double members = communicator_.size();
    const bool broadcast = operation_.pattern == Pattern::kBroadcast;
    const double bytes =
        bytes_ / channels * (broadcast ? 1 : (reduces_all() ? 2 : 1) * (members - 1) / members);
    // PXN costs a further hop on NVLink, so NCCL alternates where that would hold the adapters back.
    const bool nvlink_is_short = channels * communicator_.adapter_rate() > communicator_.nvlink_rate();
    const bool alternate = communicator_.can_alternate() && (nvlink_is_short || !settings_.pxn);
    for (std::uint32_t channel = 0; channel < channels; ++channel) {
      for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
        const Node order = communicator_.ring_through(node, channel, alternate);
        const auto reaches = [&](NodeId member) { return !broadcast || member != root; };
        for (std::size_t step = 1; step < order.size(); ++step) {
          if (reaches(order[step])) add_in_node(order, order[step - 1], order[step], bytes);
        }
        const NodeId next =
            communicator_.ring_through((node + 1) % communicator_.node_count(), channel, alternate).front();
        if (!reaches(next)) continue;
        const NodeId exit =
            nodes_.size() == 1 || (settings_.pxn && !alternate) ? order.front() : order.back();
        add_in_node(order, order.back(), exit, bytes);
        add(exit, next, bytes, connections_);
      }
    }
  }

  // A chain in each node, and the two trees between the chains' first members.
  void trees() {
    const std::uint32_t chains = communicator_.channels();
    for (std::uint32_t chain = 0; chain < chains; ++chain) {
      for (const Node& node : nodes_) {
        for (std::size_t step = chain + 1; step < chain + node.size(); ++step) {
          const NodeId above = node[(step - 1) % node.size()];
          add_in_node(node, above, node[step % node.size()], bytes_ / chains);
          add_in_node(node, node[step % node.size()], above, bytes_ / chains);
        }
      }
    }
    trees_between(chains);
  }

  void trees_between(std::uint32_t heads) {
    for (std::uint32_t head = 0; head < heads; ++head) {
      for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
        for (const std::uint32_t tree : {0U, 1U}) {
          const auto parent = tree_parent(node, communicator_.node_count(), tree);
          if (parent)
            add_both_ways(nodes_[node][head], nodes_[*parent][head], bytes_ / heads / 2, bytes_ / heads / 2);
        }
      }
    }
  }

  // The switch reads every member's data for a head, and copies what a head writes to every member.
  void through_nvswitches() {
    for (const Node& node : nodes_) {
      const NodeId nvswitch = wiring_[node.front()].nvswitches.front();
      for (std::size_t member = 0; member < node.size(); ++member) {
        const double own = member < communicator_.heads() ? bytes_ / communicator_.heads() : 0;
        add_both_ways(node[member], nvswitch, (reduces() ? bytes_ : 0) + (gathers() ? own : 0),
                      (gathers() ? bytes_ : 0) + (reduces() ? own : 0));
      }
    }
  }

  void through_heads() {
    const double share = bytes_ / communicator_.heads();
    for (const Node& node : nodes_) {
      for (std::uint32_t head = 0; head < communicator_.heads(); ++head) {
        for (const NodeId member : node)
          add_both_ways(member, node[head], reduces() ? share : 0, gathers() ? share : 0);
      }
    }
  }

  // Each rail has a tree of switches in each plane. A link of it carries the rail's share once, however many
  // adapters are below.
  void through_fabric_switches() {
    const std::vector<std::vector<PortId>> ports = topology_.ports_by_node();
    for (std::uint32_t head = 0; head < communicator_.heads(); ++head) {
      const std::vector<NodeId>& roots = wiring_[nodes_.front()[head]].leaves;
      const double share =
          bytes_ / communicator_.heads() / static_cast<double>(std::max<std::size_t>(1, roots.size()));
      const double up = reduces() ? share : share / communicator_.node_count();
      const double down = gathers() ? share : share / communicator_.node_count();
      for (std::size_t plane = 0; plane < std::max<std::size_t>(1, roots.size()); ++plane) {
        const NodeId root = roots.empty() ? nodes_.front()[head] : roots[plane];
        const std::map<NodeId, NodeId> parents = ways_to(root, ports, head);
        std::set<NodeId> joined{root};
        for (const Node& node : nodes_) {
          const std::vector<NodeId>& leaves = wiring_[node[head]].leaves;
          // What is cut off from the root is sent straight there, which makes the run say that no path
          // exists.
          for (NodeId at = node[head]; joined.insert(at).second;) {
            const NodeId parent = at == node[head] && !leaves.empty() ? leaves[plane % leaves.size()]
                                  : parents.contains(at)              ? parents.at(at)
                                                                      : root;
            add_both_ways(std::exchange(at, parent), parent, up, down);
          }
        }
      }
    }
  }

  // Bruck's exchange: the chunk from n places away makes its last hop over the lowest power of two in n.
  void parallel_aggregated_trees() {
    const std::uint32_t count = communicator_.node_count();
    for (std::uint32_t distance = 1; distance < count; distance *= 2) {
      const std::uint32_t chunks = (count - 1 + distance) / (2 * distance);
      for (std::uint32_t node = 0; node < count; ++node) {
        const std::uint32_t peer = (node + (reduces() ? count - distance : distance)) % count;
        add(nodes_[node].front(), nodes_[peer].front(), bytes_ / count * chunks, connections_);
      }
    }
  }

 private:
  using Node = Communicator::Node;

  bool reduces_all() const { return operation_.pattern == Pattern::kAllReduce; }
  bool reduces() const { return operation_.pattern != Pattern::kAllGather; }
  bool gathers() const { return operation_.pattern != Pattern::kReduceScatter; }

  void add(NodeId from, NodeId to, double bytes, std::uint32_t connections = 1) {
    if (from == to || bytes <= 0) return;
    const auto [known, added] = edge_between_.try_emplace(from << 16 | to, edges_.size());
    if (added) edges_.push_back({from, to, 0, 0});
    edges_[known->second].bytes += bytes;
    edges_[known->second].connections += connections;
  }

  void add_both_ways(NodeId one, NodeId other, double there, double back) {
    add(one, other, there, connections_);
    add(other, one, back, connections_);
  }

  // On a mesh the channels pass the members in different orders, and between them use every link alike.
  void add_in_node(const Node& node, NodeId from, NodeId to, double bytes) {
    if (from == to) return;
    const auto linked = [&](NodeId peer) { return wiring_.in_mesh(from, peer); };
    const auto links = wiring_[from].nvswitches.empty() ? std::count_if(node.begin(), node.end(), linked) : 0;
    if (links == 0) return add(from, to, bytes);
    for (const NodeId peer : node) add(from, peer, linked(peer) ? bytes / static_cast<double>(links) : 0);
  }

  // The next switch on a shortest way to `root`, for each switch. `turn` spreads the trees over the spines.
  std::map<NodeId, NodeId> ways_to(NodeId root, const std::vector<std::vector<PortId>>& ports,
                                   std::uint32_t turn) const {
    std::map<NodeId, NodeId> parents{{root, root}};
    std::vector<NodeId> reached{root};
    for (std::size_t next = 0; next < reached.size(); ++next) {
      const NodeId from = reached[next];
      const std::size_t first_new = reached.size();
      for (const PortId port : ports[from]) {
        const NodeId node = topology_.node_of(far_end(port));
        if (topology_.is_fabric_switch(node) && parents.emplace(node, from).second) reached.push_back(node);
      }
      const std::span found = std::span(reached).subspan(first_new);
      if (!found.empty()) std::rotate(found.begin(), found.begin() + turn % std::ssize(found), found.end());
    }
    return parents;
  }

  const Operation& operation_;
  std::uint32_t connections_;
  double bytes_;
  const Communicator& communicator_;
  const std::vector<Node>& nodes_;
  const Topology& topology_;
  const Wiring& wiring_;
  const NcclSettings& settings_;
  std::vector<Edge> edges_;
  std::unordered_map<std::uint32_t, std::size_t> edge_between_;
};

}  // namespace

std::vector<Edge> traffic_of(const Operation& operation, const Group& group, std::uint32_t group_index,
                             const Communicator& communicator, const Method& method, const Topology& topology,
                             const Wiring& wiring, const NcclSettings& settings) {
  TrafficBuilder traffic(operation, communicator, method, topology, wiring, settings);
  if (operation.pattern == Pattern::kSendRecv) traffic.send(group.ranks[0], group.ranks[1]);
  if (operation.pattern == Pattern::kAllToAll) traffic.all_to_all(group, group_index);
  if (method.uses_nvswitch) traffic.through_nvswitches();
  if (method.algorithm == Algorithm::kRing) traffic.rings(group.ranks.front());
  if (method.algorithm == Algorithm::kTree) traffic.trees();
  if (method.algorithm == Algorithm::kNvlsTree) traffic.trees_between(communicator.heads());
  if (method.algorithm == Algorithm::kPat) traffic.parallel_aggregated_trees();
  if (method.algorithm == Algorithm::kSharp) {
    if (!method.uses_nvswitch) traffic.through_heads();
    traffic.through_fabric_switches();
  }
  return traffic.take();
}

}  // namespace cnuas::predict
