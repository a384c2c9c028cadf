// Nodes and links, and SimAI's file format for them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "predict/network/units.h"

namespace cnuas::predict {

inline constexpr std::size_t kMaxTopologyBytes = 64 << 20;
inline constexpr std::uint32_t kMaxGpus = 32'768;
inline constexpr std::uint32_t kMaxSwitches = 8'192;  // NVSwitches included
inline constexpr std::uint32_t kMaxLinks = 500'000;
inline constexpr std::uint32_t kMaxPortsPerSwitch = 1'024;
inline constexpr std::uint32_t kMaxPortsPerGpu = 32;
inline constexpr Duration kMaxLinkDelay = 1s;

struct Link {
  NodeId a = 0;
  NodeId b = 0;
  BitRate rate;
  Duration delay{};
  double loss = 0;  // the probability that a packet is lost
};

// One end of a link: twice the link's index, plus one for its `b` end.
using PortId = std::uint32_t;
constexpr PortId far_end(PortId port) { return port ^ 1; }

// Node ids go through the GPUs, then the NVSwitches, then the other switches.
struct Topology {
  std::uint32_t gpus = 0;
  std::uint32_t gpus_per_server = 0;
  std::uint32_t nvswitches = 0;
  std::uint32_t switches = 0;
  std::string gpu_type;
  std::vector<Link> links;
  bool meshes_are_nvlink = false;  // links between two GPUs of a server; to SimAI they are Ethernet

  std::uint32_t nodes() const { return gpus + nvswitches + switches; }
  PortId ports() const { return static_cast<PortId>(2 * links.size()); }
  bool is_gpu(NodeId node) const { return node < gpus; }
  bool is_nvswitch(NodeId node) const { return node >= gpus && node < gpus + nvswitches; }
  bool is_fabric_switch(NodeId node) const { return node >= gpus + nvswitches; }
  bool is_nvlink(const Link& link) const {
    return is_nvswitch(link.a) || is_nvswitch(link.b) ||
           (meshes_are_nvlink && is_gpu(link.a) && is_gpu(link.b) && server_of(link.a) == server_of(link.b));
  }
  std::uint32_t server_of(NodeId gpu) const { return gpu / gpus_per_server; }
  const Link& link_of(PortId port) const { return links[port / 2]; }
  NodeId node_of(PortId port) const { return port % 2 == 0 ? link_of(port).a : link_of(port).b; }

  std::vector<std::vector<PortId>> ports_by_node() const;
  std::optional<std::uint32_t> find_link(NodeId one, NodeId other) const;
  // For a message about two nodes that `find_link` does not find: what the first is joined to instead.
  std::string explain_missing_link(NodeId one, NodeId other) const;
  std::string node_name(NodeId node) const;  // "GPU 3", "NVSwitch 128", "switch 144"
};

class WordReader;
// The lines that SimAI's format shares with HPCC's. `renumbered` gives the id of each of the file's nodes.
void read_links(WordReader& words, std::uint32_t count, Topology& topology,
                const std::vector<NodeId>& renumbered = {});

Topology parse_topology(std::string_view text, const std::string& file);
// Byte for byte as SimAI's generator writes it.
std::string render_topology(const Topology& topology);

}  // namespace cnuas::predict
