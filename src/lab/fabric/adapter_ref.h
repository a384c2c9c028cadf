#pragma once

#include "lab/plan/plan.h"
#include "rdma/nic/nic.h"

namespace cnuas::lab {

// One of a blade's adapters. References sort in the plan's order.
struct AdapterRef {
  const BladePlan* blade = nullptr;
  std::size_t index = 0;
  rdma::Nic* device = nullptr;

  rdma::Nic& nic() const { return *device; }
  const std::string& name() const { return device->config().description; }  // "a0 rxe0"
  const SwitchPort& cabled_to() const { return blade->adapters[index].cabled_to; }
  auto operator<=>(const AdapterRef&) const = default;
};

}  // namespace cnuas::lab
