// All that makes an adapter or a switch a node of a subnet: directed routing, its two agents, and a MadPort
// for those who run on it.
#pragma once

#include <deque>

#include "rdma/subnet/performance_agent.h"
#include "rdma/subnet/subnet_agent.h"

namespace cnuas::rdma::subnet {

// The device must outlive it.
class ManagedNode {
 public:
  ManagedNode(Scheduler& scheduler, Nic& adapter) : ManagedNode(scheduler, hardware_of(adapter)) {}
  ManagedNode(Scheduler& scheduler, Switch& device)
      : ManagedNode(scheduler, hardware_of(scheduler, device)) {}

  const NodeInfo& info() const { return info_; }
  MadPort& mads() { return mads_; }
  SubnetAgent& agent() { return subnet_agent_; }
  // For an adapter's driver: turns a request to either agent into its response. False if there is none.
  bool answer_locally(MutableBytes request);

 private:
  ManagedNode(Scheduler& scheduler, std::unique_ptr<Hardware> hardware);

  bool transmit(const MadAddress& to, const Mad& mad) { return route({}, to, mad); }
  bool route(std::optional<PortNumber> entry, const MadAddress& peer, const Mad& mad);
  bool consume(PortNumber entry, const MadAddress& from, Mad mad);
  void consume_own();

  std::unique_ptr<Hardware> hardware_;
  const NodeInfo info_;
  SubnetAgent subnet_agent_;
  PerformanceAgent performance_agent_;
  MadPort mads_;
  // Directed SMPs of no hops, which never touch the port.
  std::deque<Mad> own_;
  Timer own_timer_;
};

}  // namespace cnuas::rdma::subnet
