#include "predict/step/site.h"

#include <algorithm>
#include <numeric>

namespace cnuas::predict::step {
namespace {

std::int64_t gpu_of(std::int64_t rank, std::int64_t ranks_per_domain, std::int64_t domain_gpus) {
  return rank / ranks_per_domain * domain_gpus + rank % ranks_per_domain;
}

// For the first so many ranks. A fabric that is sized to the job leaves idle GPUs out, if its rails allow.
Cluster cluster_for(Site site, std::int64_t ranks) {
  if (site.lab) {
    Cluster cluster{*site.lab};
    cluster.network = network_of(site.system, cluster.topology);
    return cluster;
  }
  if (site.ranks_per_domain % site.system.fabric.rails.value_or(1) == 0)
    site.system.server.gpus = static_cast<std::uint32_t>(site.ranks_per_domain);
  site.ranks = ranks;
  return build_cluster(site.system, static_cast<std::uint32_t>(site.gpus_spanned()));
}

// The first server that is on another leaf than GPU 0; with only one leaf, past the last server.
std::int64_t first_server_of_second_leaf(const Topology& topology) {
  std::vector<NodeId> leaf_of(topology.gpus, topology.nodes());
  for (const Link& link : topology.links) {
    const auto [gpu, leaf] = std::minmax(link.a, link.b);
    if (topology.is_gpu(gpu) && topology.is_fabric_switch(leaf)) leaf_of[gpu] = std::min(leaf_of[gpu], leaf);
  }
  NodeId gpu = 0;
  while (gpu < topology.gpus && leaf_of[gpu] == leaf_of[0]) gpu += topology.gpus_per_server;
  return topology.server_of(gpu);
}

// The groups tile the ranks, and the slowest sets the pace. That is one which lies across two leaves, or
// failing that across two servers.
std::int64_t start_of_slowest_tile(const Site& site, const Transfer& transfer, const Topology& topology) {
  const std::int64_t tile = transfer.members * transfer.stride;
  const std::int64_t apart = transfer.between_stages ? transfer.stride : tile;
  for (const std::int64_t server : {first_server_of_second_leaf(topology), std::int64_t{1}}) {
    const std::int64_t edge = server * site.ranks_per_domain;
    const std::int64_t start = std::min((edge - 1) / apart * apart, site.ranks - tile);
    if (start + tile > edge) return start;
  }
  return 0;
}

}  // namespace

std::int64_t Site::gpus_spanned() const { return gpu_of(ranks - 1, ranks_per_domain, domain_gpus()) + 1; }

Experiment experiment_for(const Site& site, const Transfer& transfer) {
  const std::int64_t server = site.ranks_per_domain;
  const std::int64_t tile = transfer.members * transfer.stride;
  const bool is_in_a_server = server % tile == 0 && !transfer.between_stages;
  Cluster cluster = cluster_for(site, is_in_a_server ? std::min(site.ranks, server) : site.ranks);
  // The tiles beside it share its servers.
  const std::int64_t first = is_in_a_server ? 0 : start_of_slowest_tile(site, transfer, cluster.topology);
  const std::int64_t end = std::min(site.ranks, first + std::lcm(tile, server));
  Experiment experiment{std::move(cluster.topology), std::move(cluster.network)};
  experiment.network.seed = site.seed;
  experiment.network.routing = site.routing;
  experiment.network.queue_pairs = site.queue_pairs;

  Plan& plan = experiment.plan;
  plan.operations = {{.name = std::string(transfer.purpose),
                      .place = site.system.name,
                      .pattern = transfer.pattern,
                      .bytes = transfer.bytes}};
  plan.programs.resize(2);
  plan.programs[1].add({.activity = Activity::kCommunication, .operation = 0});
  plan.program_of_rank.resize(experiment.topology.gpus);
  std::vector<Group> groups;
  for (std::int64_t start = first; start + tile <= end; start += tile) {
    groups.resize(groups.size() + transfer.stride);
    for (std::int64_t offset = 0; offset < tile; ++offset) {
      const std::int64_t gpu = gpu_of(start + offset, server, experiment.topology.gpus_per_server);
      (groups.end() - transfer.stride)[offset % transfer.stride].ranks.push_back(static_cast<NodeId>(gpu));
      plan.program_of_rank[gpu] = 1;
    }
  }
  plan.groupings.emplace_back(std::move(groups));
  check_size(plan, experiment.topology, experiment.network);
  return experiment;
}

}  // namespace cnuas::predict::step
