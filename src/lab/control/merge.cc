#include "lab/control/merge.h"

namespace cnuas::lab {

Owners::Owners(const LabPlan& plan) {
  for (const BladePlan& blade : plan.blades)
    blades_.emplace(blade.name, Place{plan.placement.host_of(blade), blades_.size()});
  for (std::size_t device = 0; device < plan.switches.size(); ++device)
    switches_[plan.switches[device].name] = {plan.placement.host_of(device), blades_.size() + device};
}

std::optional<Owners::Place> Owners::of_blade(std::string_view name) const {
  const auto found = blades_.find(name);
  return found != blades_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Owners::Place> Owners::of_switch(std::string_view name) const {
  const auto found = switches_.find(name);
  return found != switches_.end() ? std::optional(found->second) : std::nullopt;
}

void HostResults::choose(std::vector<Candidate>& candidates) const {
  std::multimap<std::size_t, Candidate> chosen;
  for (const Candidate& candidate : candidates) {
    const Owners::Place place = candidate.place.value_or(Owners::Place{own});
    if (candidate.host == (results[place.host] ? place.host : own)) chosen.emplace(place.order, candidate);
  }
  candidates.clear();
  for (const auto& [order, candidate] : chosen) candidates.push_back(candidate);
}

}  // namespace cnuas::lab
