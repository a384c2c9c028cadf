#include "predict/network/router.h"

#include <algorithm>
#include <bit>
#include <map>

namespace cnuas::predict {
namespace {

constexpr std::uint32_t kGpuHashSeed = 0x8BAD'F00D;
constexpr std::uint16_t kUnreachable = 0xFFFF;

}  // namespace

std::uint32_t ecmp_hash(const FlowKey& key, std::uint32_t seed) {
  const std::uint32_t ports = key.source_port | std::uint32_t{key.destination_port} << 16;
  std::uint32_t hash = seed;
  for (const std::uint32_t word : {address_of(key.source), address_of(key.destination), ports})
    hash = std::rotl(hash ^ std::rotl(word * 0xCC9E'2D51, 15) * 0x1B87'3593, 13) * 5 + 0xE654'6B64;
  hash ^= 12;
  hash = (hash ^ hash >> 16) * 0x85EB'CA6B;
  hash = (hash ^ hash >> 13) * 0xC2B2'AE35;
  return hash ^ hash >> 16;
}

Router::Router(const Topology& topology) : topology_(topology), ports_(topology.ports_by_node()) {
  for (std::vector<PortId>& ports : ports_)
    std::sort(ports.begin(), ports.end(), [this](PortId a, PortId b) { return neighbour(a) > neighbour(b); });
  classify();
}

void Router::follow_nccl(std::uint64_t seed) {
  salt_ = static_cast<std::uint32_t>((seed - 1) * 0x9E37'79B9'7F4A'7C15 >> 32);
}

void Router::classify() {
  lone_.assign(topology_.nodes(), false);
  for (NodeId node = topology_.gpus; node < topology_.nodes(); ++node)
    lone_[node] = ports_[node].empty() || topology_.is_gpu(neighbour(ports_[node].front()));

  std::map<std::vector<std::int64_t>, std::uint32_t> classes;
  class_of_.clear();
  for (NodeId gpu = 0; gpu < topology_.gpus; ++gpu) {
    std::vector<std::int64_t> links;
    for (const PortId port : ports_[gpu]) {
      const Link& link = topology_.link_of(port);
      if (!lone_[neighbour(port)])
        links.insert(links.end(), {neighbour(port), link.rate.bits_per_second(), link.delay.count()});
    }
    class_of_.push_back(classes.emplace(links, classes.size()).first->second);
  }
  hops_to_switch_.assign(topology_.nodes() - topology_.gpus, {});
  next_hops_.clear();
}

void Router::remove_link(std::uint32_t link) {
  for (const PortId port : {2 * link, 2 * link + 1}) std::erase(ports_[topology_.node_of(port)], port);
  classify();
}

std::optional<PortId> Router::direct_port(NodeId from, NodeId to) const {
  // One of the two is a GPU, which has few ports to search.
  const bool from_gpu = topology_.is_gpu(from);
  for (const PortId port : ports_[from_gpu ? from : to]) {
    if (neighbour(port) == (from_gpu ? to : from)) return from_gpu ? port : far_end(port);
  }
  return std::nullopt;
}

const std::vector<Router::Hops>& Router::hops_to_switch(NodeId target) {
  const NodeId first = topology_.gpus;
  std::vector<Hops>& hops = hops_to_switch_[target - first];
  if (!hops.empty()) return hops;
  hops.assign(hops_to_switch_.size(), kUnreachable);
  hops[target - first] = 0;
  std::vector<NodeId> reached{target};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const NodeId from = reached[next];
    for (const PortId port : ports_[from]) {
      const NodeId node = neighbour(port);
      if (topology_.is_gpu(node) || hops[node - first] != kUnreachable) continue;
      hops[node - first] = hops[from - first] + 1;
      reached.push_back(node);
    }
  }
  return hops;
}

Router::Hops Router::hops(NodeId from_switch, NodeId gpu) {
  Hops least = kUnreachable;
  for (const PortId port : ports_[gpu]) {
    const NodeId last = neighbour(port);
    if (last == from_switch) return 0;
    if (!topology_.is_gpu(last) && !lone_[last])
      least = std::min(least, hops_to_switch(last)[from_switch - topology_.gpus]);
  }
  return least;
}

std::vector<PortId> Router::find_next_hops(NodeId from, NodeId gpu) {
  std::vector<PortId> best;
  std::pair<Hops, bool> best_rank{kUnreachable, false};
  for (const PortId port : ports_[from]) {
    const NodeId next = neighbour(port);
    if (topology_.is_gpu(next)) continue;
    const std::pair rank{hops(next, gpu), !topology_.is_nvswitch(next)};
    if (rank.first == kUnreachable || rank > best_rank) continue;
    if (rank < best_rank) best.clear();
    best_rank = rank;
    best.push_back(port);
  }
  return best;
}

Router::Path Router::path(const FlowKey& key) {
  Path path;
  std::vector<PortId> from_gpu;
  for (NodeId at = key.source;; at = neighbour(path.ports.back())) {
    if (const auto direct = direct_port(at, key.destination)) {
      path.ports.push_back(*direct);
      return path;
    }
    // An NVSwitch is an endpoint only for the GPUs on its own ports.
    if (!topology_.is_gpu(key.source) || !topology_.is_gpu(key.destination)) return {};
    std::vector<PortId>& choices =
        at == key.source ? from_gpu : next_hops_[at << 16 | class_of_[key.destination]];
    if (choices.empty()) choices = find_next_hops(at, key.destination);
    if (choices.empty()) return {};
    path.forks |= choices.size() > 1;
    const std::uint32_t turn = key.source + key.destination + key.source_port + key.destination_port;
    const std::uint32_t choice = at != key.source ? ecmp_hash(key, at + salt_.value_or(0))
                                 : salt_          ? turn
                                                  : ecmp_hash(key, kGpuHashSeed);
    path.ports.push_back(choices[choice % choices.size()]);
  }
}

Router::Distance Router::measure(const Path& path, std::uint32_t payload_bytes) const {
  Distance distance{.bottleneck = kMaxRate};
  for (const PortId port : path.ports) {
    const Link& link = topology_.link_of(port);
    distance.round_trip += 2 * link.delay.count() + time_to_send(payload_bytes, link.rate);
    distance.bottleneck = std::min(distance.bottleneck, link.rate);
  }
  return distance;
}

bool Router::share_a_lone_switch(NodeId one, NodeId other) const {
  return std::any_of(ports_[one].begin(), ports_[one].end(), [&](PortId port) {
    return lone_[neighbour(port)] && direct_port(other, neighbour(port));
  });
}

std::int64_t Router::largest_bdp(std::uint32_t payload_bytes) {
  std::int64_t largest = 0;
  for_far_pairs(payload_bytes, [&](const Distance& distance) {
    largest =
        std::max(largest, scale(distance.round_trip, distance.bottleneck.bits_per_second(), 8 * kSecond));
  });
  return largest;
}

Nanos Router::longest_round_trip(std::uint32_t payload_bytes) {
  Nanos longest = 0;
  for_far_pairs(payload_bytes,
                [&](const Distance& distance) { longest = std::max(longest, distance.round_trip); });
  return longest;
}

void Router::for_far_pairs(std::uint32_t payload_bytes, const std::function<void(const Distance&)>& visit) {
  const auto consider = [&](NodeId one, NodeId other) { visit(measure(path({one, other}), payload_bytes)); };

  // Every pair on a lone switch, and one pair that has to cross the fabric for every two classes.
  for (NodeId node = topology_.gpus; node < topology_.nodes(); ++node) {
    for (std::size_t i = 0; lone_[node] && i < ports_[node].size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) consider(neighbour(ports_[node][i]), neighbour(ports_[node][j]));
    }
  }
  std::vector<std::vector<NodeId>> classes(*std::max_element(class_of_.begin(), class_of_.end()) + 1);
  for (NodeId gpu = 0; gpu < topology_.gpus; ++gpu) classes[class_of_[gpu]].push_back(gpu);
  for (const std::vector<NodeId>& sources : classes) {
    for (const std::vector<NodeId>& destinations : classes) {
      const NodeId source = sources.front();
      const auto far = std::find_if(destinations.rbegin(), destinations.rend(), [&](NodeId gpu) {
        return gpu != source && !share_a_lone_switch(source, gpu);
      });
      if (far != destinations.rend()) consider(source, *far);
    }
  }
}

}  // namespace cnuas::predict
