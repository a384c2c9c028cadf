#include "predict/network/layout.h"

#include <numeric>

namespace cnuas::predict {
namespace {

// Gives each port its station. A switch's ports stay together, and so do a GPU's NVLink ports, and its other
// ports. A GPU's port goes with the far end of its link.
std::vector<std::vector<PortId>> group_ports(const Topology& topology) {
  const bool nvlink_is_closed =
      std::all_of(topology.links.begin(), topology.links.end(), [&](const Link& link) {
        return !topology.is_nvlink(link) || topology.is_gpu(link.a) || topology.is_gpu(link.b);
      });
  const auto side_of = [&](PortId port) {
    const NodeId node = topology.node_of(port);
    const bool nvlink =
        topology.is_gpu(node) && nvlink_is_closed && topology.is_nvlink(topology.link_of(port));
    return nvlink ? topology.nodes() + node : node;
  };
  std::vector<std::uint32_t> parent(topology.nodes() + topology.gpus);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](std::uint32_t side) {
    while (parent[side] != side) side = parent[side] = parent[parent[side]];
    return side;
  };
  for (PortId port = 0; port < topology.ports(); ++port) {
    if (topology.is_gpu(topology.node_of(port))) parent[root(side_of(port))] = root(side_of(far_end(port)));
  }
  std::vector<std::vector<PortId>> groups(parent.size());
  for (PortId port = 0; port < topology.ports(); ++port) groups[root(side_of(port))].push_back(port);
  std::erase_if(groups, [](const std::vector<PortId>& ports) { return ports.empty(); });
  return groups;
}

void design_switch_port(Port& port, const Topology& topology, const NetworkSettings& settings) {
  const Link& link = topology.link_of(port.id);
  port.threshold_shift = static_cast<std::uint8_t>(threshold_shift(topology, link.rate));
  if (topology.is_nvswitch(topology.node_of(port.id))) {
    port.headroom_bytes = simai_headroom(link);
    port.pauses_in_place_of_dropping = true;
    return;
  }
  port.sends_pfc = settings.pfc;
  // The packet that causes a pause is charged to the headroom too, and all three packets have headers.
  if (settings.pfc)
    port.headroom_bytes = settings.headroom(link) + settings.largest_payload() + 3 * kHeaderBytes;
  if (const auto ramp = settings.ecn_by_rate.find(link.rate); ramp != settings.ecn_by_rate.end()) {
    port.kmin_bytes = ramp->second.kmin_bytes;
    port.kmax_bytes = ramp->second.kmax_bytes;
    port.pmax = ramp->second.pmax;
  }
}

Port make_port(PortId id, const Layout& layout, const Topology& topology, const NetworkSettings& settings) {
  const Link& link = topology.link_of(id);
  Port port;
  port.id = id;
  port.index = layout.places[id].port;
  port.rate = link.rate;
  port.pace = Pace(link.rate);
  port.delay = link.delay.count();
  port.loss = link.loss;
  port.faulty = link.loss > 0;
  port.wakes_on_time = settings.nccl.has_value();
  port.peer_station = layout.places[far_end(id)].station;
  port.peer = layout.places[far_end(id)].port;
  port.peer_is_remote = port.peer_station != layout.places[id].station;
  port.random = RandomStream(RandomStream(RandomStream(settings.seed).next() + id).next());
  if (topology.is_gpu(topology.node_of(id))) {
    port.queue_ignores_pause = settings.acks_ignore_pause;
  } else {
    design_switch_port(port, topology, settings);
  }
  return port;
}

}  // namespace

Layout lay_out(const Topology& topology, const NetworkSettings& settings, FlowTable& table) {
  const std::vector<std::vector<PortId>> groups = group_ports(topology);
  const std::vector<std::vector<PortId>> ports_by_node = topology.ports_by_node();
  Layout layout;
  layout.places.resize(topology.ports());
  for (std::uint32_t station = 0; station < groups.size(); ++station) {
    if (groups[station].size() >= kDeliver) {
      throw InputError(
          "the switches that share GPUs with {} have more than the limit of {} ports between them",
          topology.node_name(topology.node_of(groups[station].front())), kDeliver - 1);
    }
    for (std::size_t index = 0; index < groups[station].size(); ++index)
      layout.places[groups[station][index]] = {station, static_cast<PortIndex>(index)};
  }

  std::map<std::pair<std::vector<PortDesign>, std::vector<std::int64_t>>, std::uint32_t> designs;
  layout.stations.reserve(groups.size());
  for (const std::vector<PortId>& ids : groups) {
    std::vector<Port> ports;
    std::vector<PortDesign> design;
    std::vector<std::int64_t> pools;
    std::map<NodeId, std::uint16_t> buffers;
    Nanos reach = 0;
    for (const PortId id : ids) {
      Port& port = ports.emplace_back(make_port(id, layout, topology, settings));
      if (const NodeId node = topology.node_of(id); !topology.is_gpu(node)) {
        const auto [buffer, added] = buffers.emplace(node, pools.size());
        // SimAI's arithmetic is unsigned 32-bit, so a buffer smaller than its headroom is in effect
        // unlimited.
        if (added)
          pools.push_back(static_cast<std::uint32_t>(
              shared_pool_bytes(topology, ports_by_node[node], settings.buffer_bytes)));
        port.buffer = buffer->second;
      }
      design.push_back(port);
      if (port.peer_is_remote) {
        design.back().peer = 0;
        layout.lookahead = std::min(layout.lookahead, port.delay);
      }
      reach =
          std::max(reach, port.delay + time_to_send(settings.largest_payload() + kHeaderBytes, port.rate));
    }
    layout.designs.push_back(designs.emplace(std::pair{design, pools}, designs.size()).first->second);
    layout.stations.emplace_back(table, std::move(ports), std::move(pools), reach);
  }
  return layout;
}

}  // namespace cnuas::predict
