#include "predict/training/nccl_schedule.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "predict/training/nccl_traffic.h"

namespace cnuas::predict {
namespace {

// NCCL's latencies are taken to hold this much for starting to send, and for each link of the fabric.
constexpr Nanos kUsualSendLatency = NetworkSettings::kUsualSendLatency.count();
constexpr Duration kUsualLinkDelay = 500ns;
// More connections from one adapter hash no more evenly, and only cost time.
constexpr std::uint32_t kMostConnectionsOfAnAdapter = 128;
// An all-to-all may have this many, if that lets all its connections carry the same.
constexpr std::uint32_t kMostEqualConnections = 512;
constexpr double kLeastBytesOfAConnection = 16 << 10;
constexpr std::size_t kMaxStreamsKnown = 4'000'000;

// The time that the busiest adapter or NVLink needs, in nanoseconds.
double busiest_time(const std::vector<Edge>& edges, const Topology& topology, const Wiring& wiring,
                    const Transport& transport) {
  const double payload_share =
      static_cast<double>(transport.payload_bytes) / (transport.packet_bytes() + transport.ack_bytes);
  std::map<std::tuple<NodeId, bool, bool>, double> busy;  // by GPU, whether NVLink, and whether outwards
  double longest = 0;
  for (const Edge& edge : edges) {
    const auto time_at = [&](BitRate rate) {
      return rate.is_zero() ? 0 : edge.bytes * 8 * kSecond / static_cast<double>(rate.bits_per_second());
    };
    if (wiring.in_mesh(edge.from, edge.to)) {
      longest = std::max(longest, time_at(wiring[edge.from].mesh.at(edge.to)));
      continue;
    }
    const bool nvlink = wiring.on_nvlink(edge.from, edge.to);
    for (const NodeId end : {edge.from, edge.to}) {
      if (!topology.is_gpu(end)) continue;
      const double time =
          nvlink ? time_at(wiring[end].switched_rate) : time_at(wiring[end].adapter_rate) / payload_share;
      longest = std::max(longest, busy[{end, nvlink, end == edge.from}] += time);
    }
  }
  return longest;
}

// Each port of an adapter gets as many connections.
std::uint32_t fill_ports(std::uint32_t connections, std::uint32_t ports) {
  return (std::max(connections, 1U) + ports - 1) / ports * ports;
}

std::uint32_t connections_of(const Edge& edge, std::uint32_t peers, const Topology& topology,
                             const Wiring& wiring) {
  if (wiring.on_nvlink(edge.from, edge.to) || !topology.is_gpu(std::max(edge.from, edge.to))) return 1;
  const auto ports = static_cast<std::uint32_t>(std::max<std::size_t>(1, wiring[edge.from].leaves.size()));
  const auto filled = static_cast<std::uint32_t>(std::min(edge.bytes / kLeastBytesOfAConnection, 1e6));
  const std::uint32_t wanted = std::min({edge.connections, kMostConnectionsOfAnAdapter / peers, filled});
  return fill_ports(wanted, ports);
}

// In an even all-to-all each pair of ranks has connections of its own, and so an equal turn at an adapter.
// One stream stands for several of those, and this gives the bytes with which it stands for as many on every
// edge. Streams that are equal also keep one pace, without which a steady state is not found.
std::optional<double> bytes_of_equal_streams(const std::vector<Edge>& edges, const Wiring& wiring) {
  std::map<NodeId, std::uint32_t> of_adapter;
  std::uint32_t common = 0;
  std::uint32_t most = 0;
  std::uint32_t ports = 1;
  double bytes_of_connection = 0;
  for (const Edge& edge : edges) {
    if (wiring.on_nvlink(edge.from, edge.to)) continue;
    common = std::gcd(common, edge.connections);
    most = std::max(most, of_adapter[edge.from] += edge.connections);
    ports = std::max(ports, static_cast<std::uint32_t>(wiring[edge.from].leaves.size()));
    bytes_of_connection = edge.bytes / edge.connections;
  }
  if (common == 0 || most / common > kMostEqualConnections) return std::nullopt;
  const double bytes = bytes_of_connection * common;
  const auto filled = static_cast<std::uint32_t>(std::min(bytes / kLeastBytesOfAConnection, 1e6));
  if (filled == 0) return std::nullopt;
  return bytes / fill_ports(std::min({common, kMostConnectionsOfAnAdapter / (most / common), filled}), ports);
}

}  // namespace

NcclScheduler::NcclScheduler(const Plan& plan, const Topology& topology, const NetworkSettings& settings)
    : plan_(plan), topology_(topology), settings_(settings), wiring_(topology) {
  const auto is_long = [](const Link& link) { return link.delay > kUsualLinkDelay; };
  if (std::any_of(topology.links.begin(), topology.links.end(), is_long)) router_.emplace(topology);
}

std::shared_ptr<const Schedule> NcclScheduler::schedule(const Operation& operation, std::uint32_t group) {
  const Key key{operation.grouping, group, operation.pattern, operation.bytes, operation.transport,
                operation.portion};
  if (const auto known = known_.find(key); known != known_.end() && !operation.routing) return known->second;

  const Group& members = plan_.groups_of(operation)[group];
  const auto schedule = std::make_shared<Schedule>();
  if (members.size() < 2 || operation.bytes == 0) return schedule;
  const NcclSettings& nccl = settings_.nccl.value();
  const Transport& transport = settings_.transports[operation.transport];
  const Communicator communicator(members.ranks, wiring_);
  const Method& method = schedule->method =
      choose_method(operation.pattern, operation.bytes, communicator, nccl);
  std::vector<Edge> edges =
      traffic_of(operation, members, group, communicator, method, topology_, wiring_, nccl);
  std::map<NodeId, std::uint32_t> peers;
  for (Edge& edge : edges) {
    edge.bytes *= method.wire_factor();
    if (!wiring_.on_nvlink(edge.from, edge.to)) ++peers[edge.from];
  }

  const double time = std::min<double>(
      kMaxDuration, std::max({1.0, method.kernel_time, busiest_time(edges, topology_, wiring_, transport)}));
  const bool even = operation.pattern == Pattern::kAllToAll && !operation.routing;
  const auto equal_bytes = even ? bytes_of_equal_streams(edges, wiring_) : std::nullopt;
  for (const Edge& edge : edges) {
    const auto equal = wiring_.on_nvlink(edge.from, edge.to) ? std::nullopt : equal_bytes;
    const auto bytes = static_cast<std::int64_t>(std::max(1.0, std::round(edge.bytes)));
    const std::int64_t streams =
        std::max<std::int64_t>(equal ? std::llround(edge.bytes / *equal)
                                     : connections_of(edge, peers[edge.from], topology_, wiring_),
                               transport.packets_in(bytes) / (kMaxMessagePackets - 1) + 1);
    for (std::int64_t stream = 0; stream < std::min(streams, bytes); ++stream) {
      const std::int64_t share = (bytes + stream) / std::min(streams, bytes);
      schedule->streams.push_back(
          {edge.from, edge.to,
           static_cast<std::int64_t>(std::ceil(static_cast<double>(share) * operation.portion)),
           BitRate::bps(static_cast<std::int64_t>(
               std::ceil(equal.value_or(static_cast<double>(share)) * 8 * kSecond / time))),
           operation.connection(static_cast<std::uint32_t>(stream))});
    }
  }
  schedule->least_time = std::llround(time * operation.portion);
  schedule->latency =
      std::max<Nanos>(0, std::llround(method.latency) - kUsualSendLatency) + delay_of_long_cables(*schedule);

  if ((streams_known_ += schedule->streams.size()) > kMaxStreamsKnown) {
    known_.clear();
    streams_known_ = 0;
  }
  if (!operation.routing) known_[key] = schedule;
  return schedule;
}

// A stream bears its own path's delay once, but a chunk bears that of every hop.
Nanos NcclScheduler::delay_of_long_cables(const Schedule& schedule) {
  if (!router_ || schedule.method.network_hops <= 1) return 0;
  double excess = 0;
  double streams = 0;
  for (const Schedule::Stream& stream : schedule.streams) {
    if (wiring_.on_nvlink(stream.from, stream.to)) continue;
    ++streams;
    for (const PortId port : router_->path({stream.from, stream.to}).ports)
      excess += static_cast<double>(std::max(0ns, topology_.link_of(port).delay - kUsualLinkDelay).count());
  }
  return std::llround(excess / std::max(1.0, streams) * (schedule.method.network_hops - 1));
}

}  // namespace cnuas::predict
