#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "predict/network/topology.h"

namespace cnuas::predict {

constexpr std::uint32_t address_of(NodeId node) { return 0x0B00'0001 + 256 * node; }
inline constexpr std::uint16_t kDataPort = 100;

struct FlowKey {
  NodeId source = 0;
  NodeId destination = 0;
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;

  FlowKey reversed() const { return {destination, source, destination_port, source_port}; }
};

// MurmurHash3 (x86, 32 bits) of the addresses and ports.
std::uint32_t ecmp_hash(const FlowKey& key, std::uint32_t seed);

// SimAI's routing: the shortest paths that pass through no GPU, an NVSwitch before any other next hop,
// and a hash at each fork. Tables are built as they are needed.
class Router {
 public:
  struct Path {
    std::vector<PortId> ports;  // the one that the packet leaves by, at each node; empty if there is no path
    bool forks = false;         // whether other port numbers could give another path
  };
  struct Distance {
    Nanos round_trip = 0;  // both ways' delays, and a payload's serialisation on each link one way
    BitRate bottleneck;
  };

  explicit Router(const Topology& topology);
  // Leaves SimAI's rules in two ways. `seed` changes the switches' hashes, and a GPU deals its connections to
  // its ports in turn.
  void follow_nccl(std::uint64_t seed);

  Path path(const FlowKey& key);
  Distance measure(const Path& path, std::uint32_t payload_bytes) const;
  // The largest bandwidth-delay product between two GPUs: SimAI's window.
  std::int64_t largest_bdp(std::uint32_t payload_bytes);
  Nanos longest_round_trip(std::uint32_t payload_bytes);  // between two GPUs
  void remove_link(std::uint32_t link);

  const std::vector<PortId>& working_ports(NodeId node) const { return ports_[node]; }
  // Switches that are not linked to them have the same next hops towards all GPUs of a class.
  std::uint32_t class_of(NodeId gpu) const { return class_of_[gpu]; }
  std::vector<PortId> find_next_hops(NodeId from, NodeId gpu);

 private:
  using Hops = std::uint16_t;

  NodeId neighbour(PortId port) const { return topology_.node_of(far_end(port)); }
  void classify();
  std::optional<PortId> direct_port(NodeId from, NodeId to) const;
  const std::vector<Hops>& hops_to_switch(NodeId target);
  Hops hops(NodeId from_switch, NodeId gpu);
  bool share_a_lone_switch(NodeId one, NodeId other) const;
  // Visits enough pairs of GPUs that the farthest are among them.
  void for_far_pairs(std::uint32_t payload_bytes, const std::function<void(const Distance&)>& visit);

  const Topology& topology_;
  std::optional<std::uint32_t> salt_;
  std::vector<std::vector<PortId>> ports_;  // by node, in descending order of the neighbour
  std::vector<bool> lone_;                  // by node: a switch that is linked to no other switch
  // GPUs with the same links to switches that are not lone look the same from every other switch.
  std::vector<std::uint32_t> class_of_;
  std::vector<std::vector<Hops>> hops_to_switch_;
  std::unordered_map<std::uint32_t, std::vector<PortId>> next_hops_;  // by switch and class
};

}  // namespace cnuas::predict
