// The switches and adapters of a plan, cabled together. It owns no socket or clock, so tests can run it in
// virtual time.
//
// Each host of a split lab has all the devices, but those that run elsewhere are only shadows: no frame
// enters them, and their adapters are unplugged. lab/split/host.h brings them to life.
#pragma once

#include <deque>
#include <optional>

#include "lab/fabric/faults.h"
#include "lab/fabric/subnets.h"
#include "rdma/switch/spanning_tree.h"

namespace cnuas::lab {

class Fabric {
 public:
  // The adapters' addresses are in the /16 at `subnet`. The plan must outlive the fabric.
  Fabric(Scheduler& scheduler, const LabPlan& plan, std::uint32_t subnet);
  Fabric(const Fabric&) = delete;

  Scheduler& scheduler() const { return scheduler_; }
  const LabPlan& plan() const { return plan_; }
  std::uint32_t subnet() const { return subnet_; }

  // All three are in the plan's order, in which adapters go blade by blade.
  std::deque<rdma::Switch>& switches() { return switches_; }
  std::deque<rdma::Nic>& adapters() { return adapters_; }
  const std::vector<AdapterRef>& adapter_refs() const { return adapter_refs_; }

  // `blade` is one of the plan's.
  const std::vector<rdma::Nic*>& adapters_of(const BladePlan& blade) const {
    return adapters_by_blade_[&blade - plan_.blades.data()];
  }
  AdapterRef adapter(const BladePlan& blade, std::size_t index) const {
    return {&blade, index, adapters_of(blade)[index]};
  }
  // Throws InputError for an unknown name.
  rdma::Switch& switch_named(std::string_view name) { return switches_[index_of_switch(plan_, name)]; }

  Subnets& subnets() { return *subnets_; }
  Faults& faults() { return faults_; }
  // Injects the lab file's faults. Their times count from this call.
  void add_planned_faults();

 private:
  void add_switches();
  void add_adapters_of(const BladePlan& blade);

  // Each member may refer to those above it.
  Scheduler& scheduler_;
  const LabPlan& plan_;
  std::uint32_t subnet_;
  std::deque<rdma::Switch> switches_;
  std::deque<rdma::Nic> adapters_;
  std::vector<std::vector<rdma::Nic*>> adapters_by_blade_;
  std::vector<AdapterRef> adapter_refs_;
  rdma::SpanningTree spanning_tree_{scheduler_};
  std::optional<Subnets> subnets_;
  Faults faults_{scheduler_, plan_.placement};
};

}  // namespace cnuas::lab
