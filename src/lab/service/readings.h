// What several handlers read from the devices. Reading is quick, and the words are made from it elsewhere.
#pragma once

#include <span>

#include "lab/control/nic_operations.h"
#include "lab/running/lab.h"

namespace cnuas::lab {

// What an adapter's status needs beyond the plan.
struct PortReading {
  std::uint32_t ipv4 = 0;
  ibv_port_state state = IBV_PORT_NOP;
  rdma::Lid lid{};
};

PortReading read_port(const rdma::Nic& nic);
AdapterStatus describe_adapter(const LabPlan& plan, const BladePlan& blade, std::size_t index,
                               const PortReading& port, std::span<const rdma::Gid> gids);
// Both at once.
AdapterStatus describe_adapter(const LabPlan& plan, const Blade& blade, std::size_t index);

SwitchSummary summarise_switch(const rdma::Switch& device);
Resources resources_of(const rdma::Nic& nic);
// Those that have one of its adapters open, in order.
std::vector<int> processes_on(const Blade& blade);

}  // namespace cnuas::lab
