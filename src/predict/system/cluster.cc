// Sizing a system's fabric to a job.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "predict/system/system.h"

namespace cnuas::predict {
namespace {

constexpr std::uint32_t divide_up(std::uint32_t value, std::uint32_t by) { return (value + by - 1) / by; }

// One plane. With three tiers the leaves are in pods, each with spines of its own, and spine n of every pod
// is linked to the cores of group n.
struct Shape {
  std::uint32_t rails = 0;
  std::uint32_t leaf_ports = 0;
  std::uint32_t leaves = 0;
  std::uint32_t leaves_per_pod = 0;
  std::uint32_t spines_per_pod = 0;
  std::uint32_t cores_per_group = 0;
  std::uint32_t links_to_core = 0;  // from one spine to one core

  std::uint32_t pods() const { return divide_up(leaves, leaves_per_pod); }
  std::uint32_t switches() const { return leaves + (pods() + cores_per_group) * spines_per_pod; }
};

class ClusterBuilder {
 public:
  ClusterBuilder(const System& system, std::uint32_t gpus) : system_(system), fabric_(system.fabric) {
    topology_.gpus = gpus;
    topology_.gpus_per_server = std::min(gpus, system.server.gpus);
    topology_.gpu_type = system.gpu.name;
  }

  Topology servers_alone() {
    wire_servers();
    return std::move(topology_);
  }

  Topology build() {
    if (topology_.gpus < 1 || topology_.gpus > kMaxGpus)
      refuse(fmt::format("there must be from 1 to {}", kMaxGpus));
    size_leaves();
    if (shape_.leaves > 1) size_spines();
    wire_servers();
    topology_.switches = fabric_.planes * shape_.switches();
    if (topology_.nvswitches + topology_.switches > kMaxSwitches)
      refuse(fmt::format("this makes more than the limit of {} switches; raise fabric.radix", kMaxSwitches));
    for (std::uint32_t plane = 0; plane < fabric_.planes; ++plane)
      wire_plane(topology_.gpus + topology_.nvswitches + plane * shape_.switches());
    return std::move(topology_);
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError("{} with {} GPUs: {}", system_.name, topology_.gpus, problem);
  }

  void size_leaves() {
    shape_.rails = fabric_.rails.value_or(system_.server.gpus);
    if (system_.server.gpus % shape_.rails != 0)
      refuse(fmt::format("a server's {} GPUs cannot be dealt to {} rails; change fabric.rails",
                         system_.server.gpus, shape_.rails));
    shape_.leaf_ports = fabric_.leaf_ports.value_or(fabric_.radix / 2);
    if (shape_.leaf_ports > fabric_.radix)
      refuse(fmt::format("fabric.leaf_ports is {}, more than fabric.radix, which is {}; lower it",
                         shape_.leaf_ports, fabric_.radix));
    shape_.leaves =
        std::min(topology_.gpus, shape_.rails) * divide_up(topology_.gpus, shape_.rails * shape_.leaf_ports);
    shape_.leaves_per_pod = shape_.leaves;
  }

  void size_spines() {
    const std::uint32_t adapters = std::min(shape_.leaf_ports, divide_up(topology_.gpus, shape_.rails));
    const auto uplinks = static_cast<std::uint32_t>(std::ceil(adapters / fabric_.oversubscription));
    const std::uint32_t parallel = fabric_.parallel_links;
    shape_.spines_per_pod = fabric_.spines.value_or(divide_up(uplinks, parallel));
    if (adapters + shape_.spines_per_pod * parallel > fabric_.radix) {
      refuse(
          fmt::format("a leaf would have {} adapters and {} uplinks, but fabric.radix is {}; raise that, or "
                      "lower fabric.leaf_ports, fabric.spines or fabric.parallel_links",
                      adapters, shape_.spines_per_pod * parallel, fabric_.radix));
    }
    const bool two_tiers_do = shape_.leaves * parallel <= fabric_.radix;
    if (fabric_.tiers.value_or(two_tiers_do ? 2 : 3) == 3) return size_cores();
    if (!two_tiers_do) {
      refuse(fmt::format(
          "a spine would need {} ports, but fabric.radix is {}; raise that, or set fabric.tiers to 3",
          shape_.leaves * parallel, fabric_.radix));
    }
  }

  // A spine has as many links up as down. A pod holds whole servers if it can.
  void size_cores() {
    const std::uint32_t room = std::max(1U, fabric_.radix / 2 / fabric_.parallel_links);
    shape_.leaves_per_pod =
        std::min(shape_.leaves, room < shape_.rails ? room : room / shape_.rails * shape_.rails);
    const std::uint32_t uplinks = shape_.leaves_per_pod * fabric_.parallel_links;
    if (shape_.pods() > fabric_.radix || 2 * uplinks > fabric_.radix)
      refuse(fmt::format("three tiers of switches with {} ports do not reach; raise fabric.radix",
                         fabric_.radix));
    shape_.links_to_core = std::min(uplinks, fabric_.radix / shape_.pods());
    while (uplinks % shape_.links_to_core != 0) --shape_.links_to_core;
    shape_.cores_per_group = uplinks / shape_.links_to_core;
  }

  void join(NodeId a, NodeId b, BitRate rate, Duration delay, std::uint32_t links = 1) {
    if (topology_.links.size() + links > kMaxLinks)
      refuse(fmt::format("this makes more than the limit of {} links", kMaxLinks));
    topology_.links.insert(topology_.links.end(), links, {a, b, rate, delay});
  }

  void wire_servers() {
    const System::Server& server = system_.server;
    if (!server.mesh && topology_.gpus_per_server > 1)
      topology_.nvswitches = divide_up(topology_.gpus, server.gpus);
    if (server.mesh && server.gpus - 1 + fabric_.planes > kMaxPortsPerGpu)
      refuse(fmt::format(
          "in this mesh a GPU has more than the limit of {} links; set server.wiring to \"switch\"",
          kMaxPortsPerGpu));
    for (NodeId gpu = 0; gpu < topology_.gpus; ++gpu) {
      if (topology_.nvswitches > 0)
        join(gpu, topology_.gpus + topology_.server_of(gpu), server.nvlink_rate, server.nvlink_delay);
      for (NodeId other = gpu - gpu % server.gpus; server.mesh && other < gpu; ++other)
        join(other, gpu, server.nvlink_rate / (server.gpus - 1), server.nvlink_delay);
    }
  }

  void wire_plane(NodeId first_leaf) {
    const BitRate rate = fabric_.adapter_rate / fabric_.planes;
    const NodeId first_spine = first_leaf + shape_.leaves;
    const NodeId first_core = first_spine + shape_.pods() * shape_.spines_per_pod;
    for (NodeId gpu = 0; gpu < topology_.gpus; ++gpu) {
      const std::uint32_t segment = gpu / (shape_.rails * shape_.leaf_ports);
      join(gpu, first_leaf + segment * shape_.rails + gpu % shape_.rails, rate, fabric_.link_delay);
    }
    for (std::uint32_t leaf = 0; leaf < shape_.leaves; ++leaf) {
      const NodeId own_spines = first_spine + leaf / shape_.leaves_per_pod * shape_.spines_per_pod;
      for (std::uint32_t spine = 0; spine < shape_.spines_per_pod; ++spine)
        join(first_leaf + leaf, own_spines + spine, rate, fabric_.link_delay, fabric_.parallel_links);
    }
    for (NodeId spine = first_spine; spine < first_core; ++spine) {
      const NodeId own_cores =
          first_core + (spine - first_spine) % shape_.spines_per_pod * shape_.cores_per_group;
      for (std::uint32_t core = 0; core < shape_.cores_per_group; ++core)
        join(spine, own_cores + core, rate, fabric_.link_delay, shape_.links_to_core);
    }
  }

  const System& system_;
  const System::Fabric& fabric_;
  Shape shape_;
  Topology topology_;
};

}  // namespace

NetworkSettings network_of(const System& system, Topology& topology) {
  NetworkSettings network{.buffer_bytes = system.fabric.buffer_bytes};
  network.transports.front().payload_bytes = system.fabric.mtu;
  for (const Link& link : topology.links) network.ecn_by_rate[link.rate] = usual_ramp(link.rate);
  network.follow_nccl(system.nccl, topology);
  return network;
}

Topology build_servers(const System& system, std::uint32_t gpus) {
  return ClusterBuilder(system, gpus).servers_alone();
}

Cluster build_cluster(const System& system, std::uint32_t gpus) {
  Cluster cluster{ClusterBuilder(system, gpus).build()};
  cluster.network = network_of(system, cluster.topology);
  return cluster;
}

}  // namespace cnuas::predict
