#include "predict/training/groups.h"

#include <algorithm>

namespace cnuas::predict {
namespace {

std::uint32_t members_on_first_server(const Group& group, const Topology& topology) {
  return static_cast<std::uint32_t>(std::count_if(group.ranks.begin(), group.ranks.end(), [&](NodeId rank) {
    return topology.server_of(rank) == topology.server_of(group.ranks.front());
  }));
}

// Visit the servers in order, and inside each rotate the members by the channel's number.
void add_rings(Group& group, const Topology& topology) {
  const std::uint32_t channels =
      is_evenly_spread(group, topology) ? members_on_first_server(group, topology) : 1;
  group.rings.resize(channels);
  for (std::uint32_t channel = 0; channel < channels; ++channel) {
    for (std::uint32_t position = 0; position < group.size(); ++position)
      group.rings[channel].push_back(position / channels * channels + (position + channel) % channels);
  }
}

std::vector<std::optional<NodeId>> first_nvswitch_by_gpu(const Topology& topology) {
  std::vector<std::optional<NodeId>> first(topology.gpus);
  for (const Link& link : topology.links) {
    const auto [low, high] = std::minmax(link.a, link.b);
    if (topology.is_gpu(low) && topology.is_nvswitch(high) && !first[low]) first[low] = high;
  }
  return first;
}

}  // namespace

std::uint32_t Parallelism::group_size(Activity kind) const {
  return kind == Activity::kTp ? tp : kind == Activity::kEp ? ep : kind == Activity::kDp ? dp() : dp() / ep;
}

Grouping form_groups(const Parallelism& parallelism, Activity kind, const Topology& topology) {
  const std::uint32_t size = parallelism.group_size(kind);
  const std::uint32_t stride =
      kind == Activity::kTp ? 1 : parallelism.tp * (kind == Activity::kDpEp ? parallelism.ep : 1);
  const std::vector<std::optional<NodeId>> nvswitches = first_nvswitch_by_gpu(topology);
  std::vector<Group> groups;
  for (NodeId first = 0; first < parallelism.gpus; ++first) {
    if (first % (size * stride) >= stride) continue;
    Group& group = groups.emplace_back(Group{.nvswitch = nvswitches[first]});
    for (std::uint32_t member = 0; member < size; ++member) {
      if (nvswitches[group.ranks.emplace_back(first + member * stride)] != group.nvswitch)
        group.nvswitch.reset();
    }
    add_rings(group, topology);
  }
  return Grouping(std::move(groups));
}

Grouping pair_stages(const Parallelism& parallelism, std::uint32_t from, std::uint32_t to) {
  const std::uint32_t width = parallelism.ranks_per_stage();
  std::vector<Group> pairs;
  for (std::uint32_t offset = 0; offset < width; ++offset)
    pairs.push_back({.ranks = {from * width + offset, to * width + offset}});
  return Grouping(std::move(pairs));
}

bool spans_servers(const Group& group, const Topology& topology) {
  return members_on_first_server(group, topology) != group.size();
}

bool is_evenly_spread(const Group& group, const Topology& topology) {
  const std::uint32_t each = members_on_first_server(group, topology);
  for (std::uint32_t member = 1; member < group.size(); ++member) {
    const bool new_server =
        topology.server_of(group.ranks[member]) != topology.server_of(group.ranks[member - 1]);
    if (new_server != (member % each == 0)) return false;
  }
  return group.size() % each == 0;
}

}  // namespace cnuas::predict
