#include "predict/network/layout.h"

#include <numeric>
#include <set>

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

void design_switch_port(PortDetails& port, const Topology& topology, const NetworkSettings& settings) {
  const Link& link = topology.link_of(port.id);
  port.buffer.threshold_shift = static_cast<std::uint8_t>(threshold_shift(topology, link.rate));
  if (topology.is_nvswitch(topology.node_of(port.id))) {
    port.buffer.headroom_bytes = simai_headroom(link);
    port.buffer.pauses_in_place_of_dropping = true;
    return;
  }
  port.buffer.sends_pfc = settings.pfc;
  // The packet that causes a pause is charged to the headroom too, and all three packets have headers.
  if (settings.pfc)
    port.buffer.headroom_bytes =
        settings.headroom(link) + settings.largest_payload() + 3 * settings.largest_header();
  port.reports_load = settings.telemetry;
  if (const Trimming& trimming = settings.trimming; trimming.queue_time != 0ns)
    port.trimming = {settings.trimmed_above(link.rate), trimming.queue_time.count(), trimming.header_class};
  if (const auto ramp = settings.ecn_by_rate.find(link.rate); ramp != settings.ecn_by_rate.end())
    port.marking = {ramp->second.kmin_bytes, ramp->second.kmax_bytes, Fraction(ramp->second.pmax)};
}

PortDetails make_port(PortId id, const Layout& layout, const Topology& topology,
                      const NetworkSettings& settings) {
  const Link& link = topology.link_of(id);
  PortDetails port;
  port.id = id;
  port.rate = link.rate;
  port.delay = link.delay.count();
  port.loss = Fraction(link.loss);
  port.wakes_on_time = settings.nccl.has_value();
  if (const Layout::Place& far = layout.places[far_end(id)]; far.station == layout.places[id].station)
    port.peer = far.port;
  port.seed = draw(RandomStream(settings.seed).next(), id);
  if (topology.is_gpu(topology.node_of(id))) {
    port.queue_ignores_pause = settings.acks_ignore_pause;
  } else {
    design_switch_port(port, topology, settings);
  }
  return port;
}

// The ports of each node come together, and the switches' first.
void place_ports(const Topology& topology, std::vector<std::vector<PortId>>& groups, Layout& layout) {
  layout.places.resize(topology.ports());
  for (std::uint32_t station = 0; station < groups.size(); ++station) {
    std::vector<PortId>& ids = groups[station];
    if (ids.size() >= PortDesign::kRemote) {
      throw InputError(
          "the switches that share GPUs with {} have more than the limit of {} ports between them",
          topology.node_name(topology.node_of(ids.front())), PortDesign::kRemote - 1);
    }
    std::ranges::stable_sort(ids, {}, [&](PortId id) {
      return std::pair(topology.is_gpu(topology.node_of(id)), topology.node_of(id));
    });
    for (std::size_t index = 0, first = 0; index < ids.size(); ++index) {
      if (topology.node_of(ids[index]) != topology.node_of(ids[first])) first = index;
      CNUAS_CHECK(index - first < 1U << kHopBits);
      layout.places[ids[index]] = {station, static_cast<PortIndex>(index), static_cast<Hop>(index - first)};
    }
  }
}

// Greedily, in the order of a search by breadth, which needs only two colours for any Clos fabric.
void seat_stations(const std::vector<std::vector<PortId>>& groups, unsigned shares, Layout& layout) {
  layout.seats.resize(groups.size());
  std::vector<bool> reached(groups.size());
  std::vector<bool> coloured(groups.size());
  std::vector<std::uint32_t> order;
  // Stations with hosts get the first colour, so that those hosts take as few turns as the second does.
  std::vector<std::uint32_t> roots(groups.size());
  std::iota(roots.begin(), roots.end(), 0);
  std::stable_partition(roots.begin(), roots.end(), [&](std::uint32_t station) {
    return std::ranges::any_of(groups[station],
                               [&](PortId id) { return layout.places[far_end(id)].station == station; });
  });
  for (const std::uint32_t root : roots) {
    if (reached[root]) continue;
    reached[root] = true;
    order.assign(1, root);
    for (std::size_t next = 0; next < order.size(); ++next) {
      const std::uint32_t station = order[next];
      std::set<std::uint32_t> taken;
      for (const PortId id : groups[station]) {
        const std::uint32_t other = layout.places[far_end(id)].station;
        if (coloured[other]) taken.insert(layout.seats[other].colour);
        if (!reached[other]) order.push_back(other);
        reached[other] = true;
      }
      while (taken.contains(layout.seats[station].colour)) ++layout.seats[station].colour;
      coloured[station] = true;
    }
  }
  // Like stations are dealt out in turn, so that each share gets as many leaves, and as many spines.
  std::map<std::pair<std::uint32_t, std::size_t>, unsigned> dealt;
  std::map<std::uint32_t, unsigned> kinds;
  for (std::uint32_t station = 0; station < groups.size(); ++station) {
    Layout::Seat& seat = layout.seats[station];
    const auto [count, added] = dealt.try_emplace({seat.colour, groups[station].size()});
    if (added) count->second = kinds[seat.colour]++;
    seat.share = count->second++ % shares;
  }
}

Station::Design design_station(const std::vector<PortId>& ids, const Layout& layout, const Topology& topology,
                               const NetworkSettings& settings, unsigned shares) {
  // Packets that are less than this many of the shortest delays away stay in their inboxes.
  constexpr Nanos kDelaysInReach = 4;
  Station::Design design{.classes = settings.traffic_classes()};
  Nanos shortest_delay = kMaxLinkDelay.count();
  for (const PortId id : ids) {
    const NodeId node = topology.node_of(id);
    if (layout.places[id].hop == 0) {
      design.nodes.push_back({.mailbox = Mailbox(topology.is_gpu(node) ? 1 : shares),
                              .id = node,
                              .first_port = layout.places[id].port});
      design.switches += topology.is_gpu(node) ? 0 : 1;
    }
    ++design.nodes.back().ports;
    PortDetails& port = design.ports.emplace_back(make_port(id, layout, topology, settings));
    port.node = static_cast<PortIndex>(design.nodes.size() - 1);
    shortest_delay = std::min(shortest_delay, port.delay);
    design.reach = std::max(design.reach,
                            time_to_send(settings.largest_payload() + settings.largest_header(), port.rate));
  }
  design.reach += kDelaysInReach * shortest_delay;
  for (Node& node : std::span(design.nodes).first(design.switches)) {
    const auto first = ids.begin() + node.first_port;
    // SimAI's arithmetic is unsigned 32-bit, so a buffer smaller than its headroom is in effect unlimited.
    node.pool_bytes = static_cast<std::uint32_t>(
        shared_pool_bytes(topology, {first, first + node.ports}, settings.buffer_bytes));
  }
  return design;
}

}  // namespace

Layout lay_out(const Topology& topology, const NetworkSettings& settings, unsigned shares, FlowTable& table) {
  std::vector<std::vector<PortId>> groups = group_ports(topology);
  Layout layout;
  place_ports(topology, groups, layout);
  seat_stations(groups, shares, layout);

  std::map<std::pair<std::vector<PortDesign>, std::vector<std::int64_t>>, std::uint32_t> designs;
  layout.stations.reserve(groups.size());
  for (const std::vector<PortId>& ids : groups) {
    Station::Design design = design_station(ids, layout, topology, settings, shares);
    std::vector<std::int64_t> pools;
    for (const Node& node : std::span(design.nodes).first(design.switches)) pools.push_back(node.pool_bytes);
    const std::vector<PortDesign> ports(design.ports.begin(), design.ports.end());
    layout.designs.push_back(designs.try_emplace({ports, pools}, designs.size()).first->second);
    layout.stations.emplace_back(table, std::move(design));
  }
  for (PortId id = 0; id < topology.ports(); ++id) {
    const Layout::Place& near = layout.places[id];
    const Layout::Place& far = layout.places[far_end(id)];
    layout.stations[near.station].connect(near.port, layout.stations[far.station], far.port,
                                          layout.seats[near.station].share);
    if (far.station != near.station) layout.lookahead = std::min(layout.lookahead, layout.port(id).delay);
  }
  return layout;
}

}  // namespace cnuas::predict
