// A lab's InfiniBand management: agents on its switches and adapters, and a manager for each subnet.
#pragma once

#include <deque>
#include <map>

#include "lab/plan/plan.h"
#include "rdma/nic/nic.h"
#include "rdma/subnet/subnet_manager.h"

namespace cnuas::lab {

// The devices must outlive it.
class Subnets {
 public:
  // Switches that are cabled together, with at least one InfiniBand adapter among them.
  struct Subnet {
    std::size_t home = 0;  // the switch that runs the manager: an index into the plan's
    std::unique_ptr<rdma::subnet::SubnetManager> manager;
    Subscription sweep_subscription;
    bool is_here = true;  // or else another host runs the manager
  };

  // A split lab's managers are off until its hosts have met, since LIDs given out before could clash.
  Subnets(Scheduler& scheduler, const LabPlan& plan, std::deque<rdma::Switch>& switches,
          std::deque<rdma::Nic>& adapters);

  const std::vector<Subnet>& all() const { return subnets_; }
  rdma::subnet::ManagedNode& node_of_switch(std::size_t index) { return switches_[index]; }
  // Null for those that are not InfiniBand.
  std::vector<rdma::subnet::ManagedNode*> nodes_of(const std::vector<rdma::Nic*>& adapters);

  // Starts or stops the managers. The fabric keeps what they have set.
  void set_managed(bool managed);
  // Calls `then` once, when every manager has ended its first sweep, or at once if there is none.
  void when_swept(std::function<void()> then);

 private:
  void check_swept();

  Scheduler& scheduler_;
  std::deque<rdma::subnet::ManagedNode> switches_;
  std::map<const rdma::Nic*, rdma::subnet::ManagedNode> adapters_;
  std::vector<Subnet> subnets_;
  std::function<void()> when_swept_;
};

}  // namespace cnuas::lab
