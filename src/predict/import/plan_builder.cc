#include "predict/import/plan_builder.h"

#include <algorithm>
#include <numeric>
#include <queue>

namespace cnuas::predict {

PlanBuilder::PlanBuilder(std::uint32_t ranks) {
  plan_.programs.resize(ranks);
  plan_.program_of_rank.resize(ranks);
  std::iota(plan_.program_of_rank.begin(), plan_.program_of_rank.end(), 0);
}

std::uint32_t PlanBuilder::label(const std::string& name) {
  const auto [entry, added] = labels_.try_emplace(name, plan_.labels.size());
  if (added) plan_.labels.push_back(name);
  return entry->second;
}

Step PlanBuilder::add_operation(Operation operation, const std::vector<NodeId>& ranks) {
  const auto [entry, added] = groupings_.try_emplace(ranks, plan_.groupings.size());
  if (added) plan_.groupings.emplace_back(std::vector<Group>{{.ranks = ranks}});
  operation.grouping = entry->second;
  operation.keeps_remainders = true;
  Step step{.activity = Activity::kCommunication,
            .in_background = true,
            .operation = static_cast<std::uint32_t>(plan_.operations.size()),
            .label = label(operation.name)};
  plan_.operations.push_back(std::move(operation));
  return step;
}

std::vector<std::uint32_t> dependency_order(
    const std::vector<std::vector<std::uint32_t>>& waits_for,
    const std::function<void(std::uint32_t, std::uint32_t)>& refuse_cycle) {
  std::vector<std::vector<std::uint32_t>> followers(waits_for.size());
  std::vector<std::size_t> waiting(waits_for.size());
  std::priority_queue<std::uint32_t, std::vector<std::uint32_t>, std::greater<>> free;
  for (std::uint32_t item = 0; item < waits_for.size(); ++item) {
    for (const std::uint32_t earlier : waits_for[item]) followers[earlier].push_back(item);
    waiting[item] = waits_for[item].size();
    if (waiting[item] == 0) free.push(item);
  }
  std::vector<std::uint32_t> order;
  while (!free.empty()) {
    order.push_back(free.top());
    free.pop();
    for (const std::uint32_t follower : followers[order.back()]) {
      if (--waiting[follower] == 0) free.push(follower);
    }
  }
  if (order.size() == waits_for.size()) return order;

  // An item that is left may only be behind a cycle. Walking back from it leads onto one.
  const auto is_left = [&](std::uint32_t item) { return waiting[item] != 0; };
  const auto cause_of = [&](std::uint32_t item) { return *std::ranges::find_if(waits_for[item], is_left); };
  std::uint32_t item = 0;
  while (!is_left(item)) ++item;
  for (std::vector<bool> seen(waits_for.size()); !seen[item]; item = cause_of(item)) seen[item] = true;
  refuse_cycle(item, cause_of(item));
  return order;
}

}  // namespace cnuas::predict
