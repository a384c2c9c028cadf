// What the readers of other people's workloads share.
#pragma once

#include <functional>

#include "predict/training/plan.h"

namespace cnuas::predict {

// Makes a plan in which each rank has a program of its own. Its groups have only their ranks: rings and
// algorithms are for whoever knows the fabric.
class PlanBuilder {
 public:
  explicit PlanBuilder(std::uint32_t ranks);

  Program& program(NodeId rank) { return plan_.programs[rank]; }
  std::uint32_t label(const std::string& name);
  // Gives the step by which each of `ranks` takes part, for its caller to add.
  Step add_operation(Operation operation, const std::vector<NodeId>& ranks);
  Plan take() { return std::move(plan_); }

 private:
  Plan plan_;
  std::map<std::string, std::uint32_t> labels_;
  std::map<std::vector<NodeId>, std::uint32_t> groupings_;
};

// The items in an order that puts each after those that it waits for, and otherwise keeps theirs. If there is
// none, `refuse_cycle` gets an item that is on a cycle, and the one that it waits for there; it must throw.
std::vector<std::uint32_t> dependency_order(
    const std::vector<std::vector<std::uint32_t>>& waits_for,
    const std::function<void(std::uint32_t, std::uint32_t)>& refuse_cycle);

}  // namespace cnuas::predict
