#pragma once

#include "fabric.h"

namespace cnuas::fuzz {

// An active adapter whose cable leads nowhere, for queue pairs that are connected to themselves.
struct LoneAdapter {
  static constexpr std::uint16_t kLid = 1;

  LoneAdapter(Scheduler& scheduler, rdma::LinkLayer link_layer)
      : nic(scheduler, adapter_config(link_layer, 1)), far_end(scheduler, [](std::vector<rdma::Frame>&) {}) {
    nic.port().cable().plug_into(far_end);
    rdma::PortSettings settings = nic.port().settings();
    settings.state = IBV_PORT_ACTIVE;
    if (link_layer == rdma::LinkLayer::kInfiniBand) settings.lid = rdma::Lid{kLid};
    nic.port().configure(settings);
  }

  std::size_t resources() const {
    const rdma::ResourceCounts counts = nic.resource_counts();
    return counts.pds + counts.memory_keys + counts.cqs + counts.srqs + counts.qps + counts.address_handles;
  }

  rdma::Nic nic;
  rdma::Port far_end;
};

}  // namespace cnuas::fuzz
