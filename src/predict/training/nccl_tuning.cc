// Times here are in microseconds and rates in GB/s, as in NCCL's tables.
#include "predict/training/nccl_tuning.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace cnuas::predict {
namespace {

using ByProtocol = std::array<double, 3>;
using ByNodes = std::array<double, 3>;  // one, two, and more

struct Latencies {
  ByProtocol base, nvlink_hop, network_hop;
};
constexpr Latencies kRing{{6.6, 14, 8.4}, {0.6, 1.9, 3.4}, {2.7, 4, 14}};
constexpr Latencies kTree{{6.8, 14, 8.4}, {0.6, 1.25, 4}, {5, 8.5, 14}};
constexpr double kNvlsLatency = 25;

// What the kernels can move, by GpuGeneration.
struct Limits {
  double channels_in_one_node;
  double nvls_channels_in_one_node, nvls_channels_across_nodes;
  ByNodes ll;  // in all; the rest are for each channel
  double ring_ll128;
  ByNodes tree, tree_ll128;
};
constexpr std::array<Limits, 3> kLimits = {{
    {12, 16, 16, {87.7, 39, 20.4}, 20, {24, 23.6, 17.8}, {20, 20, 20}},
    {12, 16, 16, {141, 39, 20.4}, 36.7, {38.7, 41.4, 36}, {36.7, 36.7, 29}},
    {16, 24, 32, {282, 39, 20.4}, 73.4, {77.4, 82.8, 72}, {73.4, 73.4, 58}},
}};

// The tenths of its rate that a tree reaches, for each power of two from 64 bytes to 256 MiB.
constexpr std::array<std::array<std::uint8_t, 23>, 3> kTreeTenths = {{
    {10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10},
    {10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10},
    {9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9},
}};

// The only rates that NCCL's search tries for a channel. They are why four GPUs take a ring and not NVLS.
const std::vector<double> kHopperSpeeds = {60, 50, 40, 30, 24, 20, 15, 12, 11, 6, 3};
const std::vector<double> kBlackwellSpeeds = {90, 80, 70, 60, 50, 40, 30, 24, 20, 19, 18};

constexpr double kAdapterShare = 0.96;  // NCCL reckons with 48 GB/s of a 400 Gb/s adapter
constexpr double kKibibyte = 1024;

// NCCL chooses by an estimate. What it then costs here is the same, except where `method` says more.
struct Candidate {
  double estimate = 0;
  Method method;
};

class Tuner {
 public:
  Tuner(Pattern pattern, std::int64_t bytes, const Communicator& communicator, const NcclSettings& settings)
      : pattern_(pattern),
        bytes_(static_cast<double>(bytes)),
        communicator_(communicator),
        settings_(settings),
        limits_(kLimits[static_cast<std::size_t>(settings.generation)]),
        ranks_(communicator.size()),
        nodes_(communicator.node_count()),
        by_nodes_(std::min(communicator.node_count(), 3U) - 1),
        depth_(std::bit_width(communicator.node_count()) - 1),
        heads_(communicator.heads()),
        channels_(alone() ? limits_.channels_in_one_node : communicator.channels()),
        // A group with no links still needs a method, to be stuck in.
        nvlink_(std::max(communicator.nvlink_rate(), 1e-6)),
        adapter_(std::max(kAdapterShare * communicator.adapter_rate(), 1e-6)) {}

  std::optional<Candidate> consider(Algorithm algorithm, Protocol protocol) const {
    const bool reduces_all = pattern_ == Pattern::kAllReduce;
    if (algorithm == Algorithm::kRing) return ring(protocol);
    if (algorithm == Algorithm::kTree && reduces_all) return tree(protocol);
    if (protocol != Protocol::kSimple || pattern_ == Pattern::kBroadcast) return std::nullopt;
    if (algorithm == Algorithm::kNvls && has_nvls() && alone() && (reduces_all || ranks_ == heads_))
      return nvls();
    if (algorithm == Algorithm::kNvlsTree && has_nvls() && !alone() && reduces_all) return nvls_tree();
    if (algorithm == Algorithm::kPat && !reduces_all && ranks_ == nodes_) return pat();
    const bool sharp_is_on = settings_.sharp || settings_.algorithm == Algorithm::kSharp;
    if (algorithm == Algorithm::kSharp && sharp_is_on && !alone() &&
        (reduces_all || ranks_ == heads_ * nodes_))
      return sharp();
    return std::nullopt;
  }

  // NCCL has no estimate for these. They are one hop of a ring.
  Method point_to_point() const {
    const auto simple = static_cast<std::size_t>(Protocol::kSimple);
    const double hop = alone() ? kRing.nvlink_hop[simple] : kRing.network_hop[simple];
    return {.latency = (kRing.base[simple] + hop) * kMicrosecond, .network_hops = alone() ? 0.0 : 1.0};
  }

 private:
  bool alone() const { return nodes_ == 1; }
  bool has_nvls() const { return settings_.nvls && communicator_.suits_nvls(); }
  double time_at(double rate) const { return bytes_ / rate / kMicrosecond; }

  // Of all channels together. Each passes one adapter in a node, and NVLink at all of its members but one.
  double bus_rate() const {
    if (alone()) return nvlink_;
    const double members = ranks_ / nodes_;
    return std::min(channels_ * adapter_, members > 1 ? nvlink_ * members / (members - 1) : HUGE_VAL);
  }

  // NCCL runs each ring twice, or from Hopper on four times if there are few. The two trees share those
  // copies.
  Candidate candidate(Algorithm algorithm, Protocol protocol, double latency, double time,
                      double hops) const {
    const std::uint32_t copies = settings_.generation != GpuGeneration::kAmpere && channels_ < 8 ? 4 : 2;
    return {latency + time,
            {.algorithm = algorithm,
             .protocol = protocol,
             .connections = algorithm == Algorithm::kTree ? copies / 2 : copies,
             .latency = latency * kMicrosecond,
             .kernel_time = time * kMicrosecond,
             .network_hops = hops}};
  }

  Candidate ring(Protocol protocol) const {
    const auto index = static_cast<std::size_t>(protocol);
    const double rate = protocol == Protocol::kLl ? std::min(bus_rate() / 2, limits_.ll[by_nodes_])
                        : protocol == Protocol::kLl128
                            ? std::min(bus_rate() * 0.92, channels_ * limits_.ring_ll128)
                            : bus_rate();
    const double laps = pattern_ == Pattern::kAllReduce ? 2 : 1;
    const double steps = pattern_ == Pattern::kBroadcast ? ranks_ : laps * (ranks_ - 1);
    const double network_steps = laps * (nodes_ - 1);
    // Across nodes, the proxy thread's work is a floor under every step.
    const double posting = alone() ? 0 : protocol == Protocol::kSimple ? 3 : 1;
    const double latency = kRing.base[index] +
                           (steps - network_steps) * std::max(kRing.nvlink_hop[index], posting) +
                           network_steps * (ranks_ == nodes_ ? kTree : kRing).network_hop[index];
    Candidate ring =
        candidate(Algorithm::kRing, protocol, latency, time_at(rate * ranks_ / steps), network_steps);
    if (pattern_ == Pattern::kBroadcast) ring.estimate += estimated_broadcast_latency(protocol) - latency;
    if (protocol != Protocol::kSimple) return ring;
    ring.method.kernel_time = 0;
    // NCCL's margin for the plateau of large rings.
    if (!alone() && laps == 2 && bytes_ >= 64 * 2 * channels_ * ranks_) ring.estimate += 0.4 * latency;
    return ring;
  }

  // NCCL reckons with one hop if all channels take the same way, and else with one on the network for each
  // rank.
  double estimated_broadcast_latency(Protocol protocol) const {
    const auto index = static_cast<std::size_t>(protocol);
    if (alone()) return kRing.base[index] + kRing.nvlink_hop[index];
    return kRing.base[index] + (channels_ == 1 ? 1 : ranks_) * kRing.network_hop[index];
  }

  double tree_time(Protocol protocol, double bus_rate) const {
    const auto index = static_cast<std::size_t>(protocol);
    double rate = std::min(bus_rate * 0.92, channels_ * limits_.tree[by_nodes_]);
    if (protocol == Protocol::kLl) rate = std::min(rate / 3.8, limits_.ll[by_nodes_]);
    if (protocol == Protocol::kLl128)
      rate = std::min(rate * (alone() ? 7.0 / 9 : 120.0 / 128), channels_ * limits_.tree_ll128[by_nodes_]);
    if (const int power = std::ilogb(bytes_) - 6; power >= 0 && power < std::ssize(kTreeTenths[index]))
      rate *= kTreeTenths[index][power] / 10.0;
    return time_at(rate / 2);
  }

  Candidate tree(Protocol protocol) const {
    const auto index = static_cast<std::size_t>(protocol);
    const double latency =
        kTree.base[index] +
        2 * ((std::floor(ranks_ / nodes_) - 1) * kTree.nvlink_hop[index] + depth_ * kTree.network_hop[index]);
    Candidate tree =
        candidate(Algorithm::kTree, protocol, latency, tree_time(protocol, bus_rate()), 2 * depth_);
    // For two nodes NCCL reckons with the rate inside them, which its search raises to twice the adapters'.
    // It takes 15% off a tree whose parent and children all meet at one GPU.
    const bool one_gpu = ranks_ == nodes_;
    const double inside = std::min(2 * channels_ * adapter_, one_gpu ? HUGE_VAL : nvlink_);
    const double rate = nodes_ == 2 ? std::max(inside, bus_rate()) : bus_rate();
    tree.estimate = latency + tree_time(protocol, rate) / (one_gpu ? 0.85 : 1);
    return tree;
  }

  Candidate pat() const {
    const double latency = 8 + depth_ * kTree.network_hop.back() / 3.5 + ranks_ * 2.8;
    return candidate(Algorithm::kPat, Protocol::kSimple, latency, time_at(bus_rate() * 0.75), depth_);
  }

  // A GPU's links carry every head's share, and a head's own share twice.
  double rate_of_a_head() const {
    const auto& speeds = settings_.generation == GpuGeneration::kBlackwell ? kBlackwellSpeeds : kHopperSpeeds;
    const double room = nvlink_ / (heads_ + 1);
    const auto fitting =
        std::find_if(speeds.begin(), speeds.end(), [&](double speed) { return speed <= room; });
    return fitting != speeds.end() ? *fitting : room;
  }
  double nvls_channels() const {
    return alone() ? limits_.nvls_channels_in_one_node : limits_.nvls_channels_across_nodes;
  }

  // NCCL makes chunks smaller while there would be fewer than so many rounds of them.
  double nvls_chunk(double largest,
                    std::initializer_list<std::pair<double, double>> rounds_and_chunks) const {
    double chunk = largest * kKibibyte;
    for (const auto& [rounds, smaller] : rounds_and_chunks) {
      if (bytes_ < rounds * nvls_channels() * heads_ * chunk) chunk = std::min(chunk, smaller * kKibibyte);
    }
    return chunk;
  }
  double nvls_chunk() const { return nvls_chunk(128, {{64, 64}, {8, 32}, {2, 16}}); }

  // NCCL's estimate is a straight line, which measurements are not. Chunks, which grow with the size, go in
  // rounds through a pipeline: a copy to the heads if there is something to reduce, the switch, and a copy
  // from the heads if there is something to gather. So each copy adds a round, in which every member takes a
  // turn. Only an all-reduce loads the links both ways at once, and so falls short of their rate.
  Candidate through_nvswitch(Algorithm algorithm, double estimate, double chunk) const {
    const bool both_ways = pattern_ == Pattern::kAllReduce;
    const double rate = both_ways ? settings_.nvls_efficiency * nvlink_ * heads_ / (heads_ + 1) : nvlink_;
    const double round = limits_.nvls_channels_in_one_node * ranks_ / nodes_ * chunk;
    const double filling = std::min(bytes_, (both_ways ? 2 : 1) * round) / rate;
    return {estimate,
            {.algorithm = algorithm,
             .uses_nvswitch = true,
             .latency = static_cast<double>(settings_.nvls_latency.count()) + filling,
             .kernel_time = bytes_ / rate}};
  }

  // A chunk crosses the network whole, and beside those of the other channels.
  void add_network_hops(Method& method, double hops, double latency, double chunks, double rate) const {
    method.network_hops = hops;
    method.latency += latency * kMicrosecond + hops * std::min(chunks, bytes_ / heads_) / rate;
  }

  double nvls_share() const { return pattern_ == Pattern::kAllReduce ? 5.0 / 6 : 1 - nodes_ / ranks_; }

  Candidate nvls() const {
    return through_nvswitch(Algorithm::kNvls,
                            kNvlsLatency + time_at(heads_ * rate_of_a_head() * nvls_share()), nvls_chunk());
  }

  Candidate nvls_tree() const {
    const double rate =
        heads_ * std::min(rate_of_a_head(), nodes_ <= 2 ? adapter_ : adapter_ / 2) * nvls_share();
    const double latency = 2 * depth_ * kTree.network_hop.back();
    const double chunk = nvls_chunk(nodes_ >= 4 ? 64 : 128, {{4, 64}, {1, 32}});
    Candidate tree = through_nvswitch(Algorithm::kNvlsTree, kNvlsLatency + latency + time_at(rate), chunk);
    tree.method.connections = static_cast<std::uint32_t>(nvls_channels() / 2);
    // Each tree has half of the channels, and a parent's adapter serves both of its children.
    const double children = nodes_ > 3 ? 2 : 1;
    add_network_hops(tree.method, 2 * depth_, latency, children * nvls_channels() / 2 * chunk, adapter_);
    return tree;
  }

  // Inside a node it is NVLS where that works, and otherwise NCCL's CollNet Direct.
  Candidate sharp() const {
    constexpr double kAfterNvls = 18, kDirect = 31, kDirectHop = 3.7, kDirectForEachPeer = 0.4;
    const double peers = std::floor(ranks_ / nodes_) - 1;
    const double direct_latency = 2 * (std::min(1.0, peers) * kDirectHop + peers * kDirectForEachPeer);
    const double direct_share = pattern_ != Pattern::kAllReduce                  ? 0.9
                                : settings_.generation == GpuGeneration::kAmpere ? 0.5
                                                                                 : 0.5 * 0.85;
    const double nvls_rate = heads_ * std::min(rate_of_a_head(), adapter_) * nvls_share();
    Candidate sharp =
        has_nvls() ? through_nvswitch(Algorithm::kSharp, kNvlsLatency + time_at(nvls_rate), nvls_chunk())
                   : candidate(Algorithm::kSharp, Protocol::kSimple, direct_latency,
                               time_at(heads_ * adapter_ * direct_share), 0);
    const double latency = has_nvls() ? kAfterNvls : kDirect;
    const double rate = std::min(adapter_, settings_.sharp_rate.bytes_per_nanosecond());
    sharp.estimate += latency;
    add_network_hops(sharp.method, 1, latency, nvls_channels() * nvls_chunk(), rate);
    if (pattern_ != Pattern::kAllGather)
      sharp.method.kernel_time = std::max(sharp.method.kernel_time, bytes_ / heads_ / rate);
    return sharp;
  }

  Pattern pattern_;
  double bytes_;
  const Communicator& communicator_;
  const NcclSettings& settings_;
  const Limits& limits_;
  double ranks_;
  double nodes_;
  std::size_t by_nodes_;
  double depth_;
  double heads_;
  double channels_;
  double nvlink_;
  double adapter_;
};

}  // namespace

Method choose_method(Pattern pattern, std::int64_t bytes, const Communicator& communicator,
                     const NcclSettings& settings) {
  const Tuner tuner(pattern, bytes, communicator, settings);
  if (pattern == Pattern::kAllToAll || pattern == Pattern::kSendRecv) return tuner.point_to_point();
  const bool nvls_needs_a_tree = settings.algorithm == Algorithm::kNvls && communicator.node_count() > 1;
  const auto asked = nvls_needs_a_tree ? Algorithm::kNvlsTree : settings.algorithm;

  Method best;
  std::tuple best_rank{true, true, HUGE_VAL};
  for (std::size_t number = 0; number < kAlgorithmNames.size(); ++number) {
    for (const Protocol protocol : {Protocol::kLl, Protocol::kLl128, Protocol::kSimple}) {
      const auto algorithm = static_cast<Algorithm>(number);
      const auto candidate = tuner.consider(algorithm, protocol);
      if (!candidate) continue;
      const std::tuple rank{algorithm != asked, protocol != settings.protocol, candidate->estimate};
      if (rank >= best_rank) continue;
      best_rank = rank;
      best = candidate->method;
    }
  }
  return best;
}

}  // namespace cnuas::predict
