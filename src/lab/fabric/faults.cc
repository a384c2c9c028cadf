#include "lab/fabric/faults.h"

#include <algorithm>

#include "base/error.h"

namespace cnuas::lab {

std::uint32_t Faults::add(AdapterRef adapter, rdma::FaultSpec spec) {
  if (count_ == kMaxFaults || on(adapter).size() == kMaxFaultsPerAdapter) {
    throw InputError("an adapter takes {} faults and a lab {}; remove some with `cnuas fault clear`",
                     kMaxFaultsPerAdapter, kMaxFaults);
  }
  ++count_;
  const auto place = injectors_.try_emplace(adapter, scheduler_, adapter.nic()).first;
  const auto id = static_cast<std::uint32_t>(ids_.next());
  place->second.add(id, std::move(spec));
  return id;
}

void Faults::remove(const Standing& fault) {
  injectors_.at(fault.adapter).remove(fault.report->id);
  --count_;
}

std::vector<Faults::Standing> Faults::all() const {
  std::vector<Standing> faults;
  for (const auto& [adapter, injector] : injectors_) {
    for (const rdma::FaultReport* report : injector.reports()) faults.push_back({adapter, report});
  }
  std::ranges::sort(faults, {}, [](const Standing& fault) { return fault.report->id; });
  return faults;
}

std::vector<const rdma::FaultReport*> Faults::on(AdapterRef adapter) const {
  const auto found = injectors_.find(adapter);
  return found != injectors_.end() ? found->second.reports() : std::vector<const rdma::FaultReport*>();
}

}  // namespace cnuas::lab
