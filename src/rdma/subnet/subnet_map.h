// A subnet as its manager has found it, and the tables that it has given the switches.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "rdma/subnet/smp.h"
#include "rdma/switch/infiniband_relay.h"

namespace cnuas::rdma::subnet {

struct LinkEnd {
  std::size_t node = 0;  // an index into SubnetMap::nodes
  PortNumber port = 0;
};

struct MappedPort {
  PortInfo info;
  std::optional<LinkEnd> peer;
};

// By the modifier of the SMP that writes them. Blocks of zeros are left out.
using MulticastBlocks = std::map<std::uint32_t, MulticastBlock>;

struct MappedNode {
  NodeInfo info;  // its local port leads towards the manager
  NodeDescription description;
  std::vector<PortNumber> path;   // from the manager
  std::vector<MappedPort> ports;  // by number
  Lid lid = Lid::kNone;

  SwitchInfo switch_info;
  std::vector<PortNumber> linear;  // by LID, in whole blocks
  MulticastBlocks multicast;

  bool is_switch() const { return info.type == NodeType::kSwitch; }
  // The one that has the LID.
  PortNumber own_number() const { return is_switch() ? 0 : info.local_port; }
  const PortInfo& own_port() const { return ports[own_number()].info; }
  Gid gid() const { return Gid::from_parts(kLinkLocalPrefix, info.port_guid); }
  std::string name() const { return {description.text.begin(), std::ranges::find(description.text, '\0')}; }
};

// The first node is the manager's own switch, and each other comes after the one through which it was found.
struct SubnetMap {
  std::vector<MappedNode> nodes;
  std::unordered_map<std::uint64_t, std::size_t> by_port_guid;

  const MappedNode* find(std::uint64_t port_guid) const {
    const auto found = by_port_guid.find(port_guid);
    return found == by_port_guid.end() ? nullptr : &nodes[found->second];
  }
  const MappedNode* find(const Gid& gid) const {
    const MappedNode* node = find(load_big_endian<std::uint64_t>(&gid.bytes[8]));
    return node != nullptr && node->gid() == gid ? node : nullptr;
  }
};

}  // namespace cnuas::rdma::subnet
