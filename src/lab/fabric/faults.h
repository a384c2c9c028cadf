// The faults that stand in a lab, numbered across all its adapters.
#pragma once

#include <map>

#include "lab/running/lab.h"
#include "rdma/fault/injector.h"

namespace cnuas::lab {

class Faults {
 public:
  struct Standing {
    AdapterRef adapter;
    const rdma::FaultReport* report = nullptr;  // until the fault is removed
  };

  explicit Faults(Lab& lab) : lab_(lab) {}

  // Gives its id. Throws InputError past the limits.
  std::uint32_t add(AdapterRef adapter, rdma::FaultSpec spec);
  // Those of the lab file. Their times count from this call.
  void add_planned();
  void remove(const Standing& fault);

  // In the order of their ids.
  std::vector<Standing> all() const;
  std::vector<const rdma::FaultReport*> on(AdapterRef adapter) const;

 private:
  Lab& lab_;
  std::size_t count_ = 0;
  std::map<AdapterRef, rdma::Injector> injectors_;
};

}  // namespace cnuas::lab
