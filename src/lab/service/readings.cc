#include "lab/service/readings.h"

namespace cnuas::lab {

PortReading read_port(const rdma::Nic& nic) {
  return {nic.config().ipv4, nic.port().settings().state, nic.port().settings().lid};
}

AdapterStatus describe_adapter(const LabPlan& plan, const BladePlan& blade, std::size_t index,
                               const PortReading& port, std::span<const rdma::Gid> gids) {
  AdapterStatus status{.planned = {describe_planned_adapter(plan, blade, index)},
                       .address = rdma::Gid::from_ipv4(port.ipv4).text(),
                       .state = port.state,
                       .lid = raw(port.lid)};
  for (const rdma::Gid& gid : gids) {
    if (gid != rdma::Gid{}) status.gids.push_back(gid.text());
  }
  return status;
}

AdapterStatus describe_adapter(const LabPlan& plan, const Blade& blade, std::size_t index) {
  const rdma::Nic& nic = *blade.adapters()[index];
  return describe_adapter(plan, blade.plan(), index, read_port(nic), nic.port().gids());
}

SwitchSummary summarise_switch(const rdma::Switch& device) {
  SwitchSummary summary{device.name(), device.port_count()};
  for (std::size_t port = 0; port < summary.ports; ++port) {
    summary.links_up += device.port(port).link_up() ? 1 : 0;
    summary.rx_frames += device.counters(port)[rdma::SwitchCounter::kRxFrames];
    summary.drops += device.counters(port).drops();
  }
  return summary;
}

Resources resources_of(const rdma::Nic& nic) {
  const rdma::ResourceCounts counts = nic.resource_counts();
  return {counts.pds, counts.memory_keys, counts.cqs, counts.srqs, counts.qps, counts.address_handles};
}

std::vector<int> processes_on(const Blade& blade) {
  const std::set<pid_t> processes = blade.processes();
  return {processes.begin(), processes.end()};
}

}  // namespace cnuas::lab
