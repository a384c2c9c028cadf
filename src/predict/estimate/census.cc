#include "predict/estimate/census.h"

#include <algorithm>
#include <numeric>

namespace cnuas::predict {
namespace {

// Roughly, since trees move about what rings do.
double bytes_between_servers(const Operation& operation, const Group& group, const Topology& topology) {
  const double servers = servers_of(group, topology);
  const auto bytes = static_cast<double>(operation.bytes);
  if (servers == 1) return 0;
  switch (operation.pattern) {
    case Pattern::kSendRecv:
    case Pattern::kBroadcast: return bytes * (servers - 1);
    case Pattern::kAllToAll: return bytes * group.size() * (servers - 1) / servers;
    default: return bytes * servers * operation.ring_steps(group.size()) / group.size();
  }
}

auto likeness_of(const Operation& operation, const Group& group, const Topology& topology) {
  return std::tuple(operation.pattern, operation.bytes, operation.transport, operation.as_written,
                    operation.nvls, operation.pxn, operation.routing.has_value(),
                    operation.routing && operation.routing->transpose, group.size(),
                    operation.pattern == Pattern::kSendRecv || servers_of(group, topology) > 1);
}

// Gives the number of `key`, counting from 0, and whether it is new.
template <typename Map>
std::pair<std::uint32_t, bool> number(Map& numbers, const typename Map::key_type& key) {
  const auto [entry, added] = numbers.try_emplace(key, static_cast<std::uint32_t>(numbers.size()));
  return {entry->second, added};
}

}  // namespace

Census::Census(const Experiment& experiment) {
  const Topology& topology = experiment.topology;
  std::map<decltype(likeness_of({}, {}, topology)), std::uint32_t> family_numbers;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> list_numbers;
  std::map<std::pair<std::uint32_t, std::vector<NodeId>>, std::uint32_t> series_numbers;
  std::vector<std::uint32_t> uses_of_list;
  for (const Operation& operation : experiment.plan.operations) {
    const std::vector<Group>& groups = experiment.plan.groups_of(operation);
    const std::uint32_t family =
        number(family_numbers, likeness_of(operation, groups.front(), topology)).first;
    const auto [list, is_new] = number(list_numbers, {family, operation.grouping});
    list_of_operation_.push_back(list);
    uses_of_list.resize(list_numbers.size());
    ++uses_of_list[list];
    if (!is_new) continue;
    series_by_group_.emplace_back();
    const double payload = experiment.network.transports[operation.transport].payload_bytes;
    for (const Group& group : groups) {
      const auto [series, added] = number(series_numbers, {family, group.ranks});
      if (added) series_.push_back({family, 0, bytes_between_servers(operation, group, topology) / payload});
      series_by_group_.back().push_back(series);
    }
  }
  for (std::size_t list = 0; list < series_by_group_.size(); ++list) {
    for (const std::uint32_t series : series_by_group_[list]) series_[series].meetings += uses_of_list[list];
  }
  families_.resize(family_numbers.size());
  for (const MeetingSeries& series : series_) {
    Family& family = families_[series.family];
    family.packets += series.meetings * series.packets_of_a_meeting;
    family.packets_of_a_round += series.packets_of_a_meeting;
    family.repeats = std::max(family.repeats, series.meetings);
  }
}

bool has_independent_ranks(const Plan& plan) {
  std::vector<NodeId> parent(plan.program_of_rank.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](NodeId rank) {
    while (parent[rank] != rank) rank = parent[rank] = parent[parent[rank]];
    return rank;
  };
  std::vector<bool> meets(parent.size());
  for (const Grouping& grouping : plan.groupings) {
    for (const Group& group : grouping.groups()) {
      for (const NodeId rank : group.ranks) {
        meets[rank] = true;
        parent[root(rank)] = root(group.ranks.front());
      }
    }
  }
  std::size_t parts = 0;
  for (NodeId rank = 0; rank < parent.size(); ++rank) parts += meets[rank] && root(rank) == rank ? 1 : 0;
  return parts > 1;
}

}  // namespace cnuas::predict
