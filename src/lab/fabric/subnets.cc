#include "lab/fabric/subnets.h"

#include <numeric>
#include <set>

#include "lab/control/log.h"

namespace cnuas::lab {
namespace {

// Each subnet's manager sits on the switch of its first adapter.
std::vector<std::size_t> choose_homes(const LabPlan& plan) {
  std::vector<std::size_t> leader(plan.switches.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto subnet_of = [&](std::size_t device) {
    while (leader[device] != device) device = leader[device] = leader[leader[device]];
    return device;
  };
  const auto allowed = [&](const SwitchPort& end) {
    return plan.switches[end.device].mode != rdma::PortMode::kEthernet;
  };
  for (const LinkPlan& link : plan.links) {
    if (allowed(link.from) && allowed(link.to))
      leader[subnet_of(link.from.device)] = subnet_of(link.to.device);
  }

  std::vector<std::size_t> homes;
  std::set<std::size_t> served;
  for (const BladePlan& blade : plan.blades) {
    if (blade.settings.link_layer != rdma::LinkLayer::kInfiniBand) continue;
    for (const AdapterPlan& adapter : blade.adapters) {
      if (served.insert(subnet_of(adapter.cabled_to.device)).second)
        homes.push_back(adapter.cabled_to.device);
    }
  }
  return homes;
}

}  // namespace

Subnets::Subnets(Scheduler& scheduler, const LabPlan& plan, std::deque<rdma::Switch>& switches,
                 std::deque<rdma::Nic>& adapters)
    : scheduler_(scheduler) {
  for (rdma::Switch& device : switches) switches_.emplace_back(scheduler, device);
  for (rdma::Nic& adapter : adapters) {
    if (adapter.config().link_layer == rdma::LinkLayer::kInfiniBand)
      adapters_.try_emplace(&adapter, scheduler, adapter);
  }
  for (const std::size_t home : choose_homes(plan))
    subnets_.push_back({.home = home, .is_here = plan.placement.is_here(home)});
  set_managed(plan.subnet_manager && !plan.placement.is_split());
}

std::vector<rdma::subnet::ManagedNode*> Subnets::nodes_of(const std::vector<rdma::Nic*>& adapters) {
  std::vector<rdma::subnet::ManagedNode*> nodes;
  nodes.reserve(adapters.size());
  for (const rdma::Nic* adapter : adapters)
    nodes.push_back(adapters_.contains(adapter) ? &adapters_.at(adapter) : nullptr);
  return nodes;
}

void Subnets::set_managed(bool managed) {
  for (Subnet& subnet : subnets_) {
    if (!managed) subnet.manager.reset();
    if (!managed || subnet.manager || !subnet.is_here) continue;
    subnet.manager = std::make_unique<rdma::subnet::SubnetManager>(scheduler_, switches_[subnet.home]);
    subnet.sweep_subscription = subnet.manager->sweep_observers().add([this, &manager = *subnet.manager] {
      if (!manager.last_failure().empty())
        log_line("a sweep of the subnet failed: " + manager.last_failure());
      check_swept();
    });
  }
  check_swept();
}

void Subnets::when_swept(std::function<void()> then) {
  when_swept_ = std::move(then);
  check_swept();
}

void Subnets::check_swept() {
  const auto has_swept = [](const Subnet& subnet) { return !subnet.manager || subnet.manager->sweeps() > 0; };
  if (when_swept_ && std::ranges::all_of(subnets_, has_swept)) std::exchange(when_swept_, nullptr)();
}

}  // namespace cnuas::lab
