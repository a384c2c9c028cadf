// The faults that stand in a lab, numbered across all its adapters.
#pragma once

#include <map>

#include "lab/fabric/adapter_ref.h"
#include "lab/plan/numbering.h"
#include "rdma/fault/injector.h"

namespace cnuas::lab {

class Faults {
 public:
  struct Standing {
    AdapterRef adapter;
    const rdma::FaultReport* report = nullptr;  // until the fault is removed
  };

  Faults(Scheduler& scheduler, const Placement& placement) : scheduler_(scheduler), ids_(placement) {}

  // Gives its id. Throws InputError past the limits.
  std::uint32_t add(AdapterRef adapter, rdma::FaultSpec spec);
  void remove(const Standing& fault);

  // In the order of their ids.
  std::vector<Standing> all() const;
  std::vector<const rdma::FaultReport*> on(AdapterRef adapter) const;
  Numbering& ids() { return ids_; }

 private:
  Scheduler& scheduler_;
  Numbering ids_;
  std::size_t count_ = 0;
  std::map<AdapterRef, rdma::Injector> injectors_;
};

}  // namespace cnuas::lab
