#include "lab/fabric/fabric.h"

#include <fmt/core.h>

namespace cnuas::lab {

Fabric::Fabric(Scheduler& scheduler, const LabPlan& plan, std::uint32_t subnet)
    : scheduler_(scheduler), plan_(plan), subnet_(subnet) {
  add_switches();
  for (const BladePlan& blade : plan.blades) add_adapters_of(blade);
  subnets_.emplace(scheduler, plan, switches_, adapters_);
}

void Fabric::add_switches() {
  for (const rdma::SwitchConfig& config : plan_.switches) switches_.emplace_back(scheduler_, config);
  for (const LinkPlan& link : plan_.links) {
    rdma::Switch& from = switches_[link.from.device];
    rdma::Switch& to = switches_[link.to.device];
    from.set_label(link.from.port, fmt::format("{} port {}", to.name(), link.to.port));
    to.set_label(link.to.port, fmt::format("{} port {}", from.name(), link.from.port));
    from.port(link.from.port).plug_into(to.port(link.to.port));
    spanning_tree_.add_link(from, link.from.port, to, link.to.port);
  }
}

void Fabric::add_adapters_of(const BladePlan& blade) {
  std::vector<rdma::Nic*>& own = adapters_by_blade_.emplace_back();
  for (const AdapterPlan& adapter : blade.adapters) {
    const std::string label = fmt::format("{} {}", blade.name, name_of_adapter(own.size()));
    rdma::Nic& nic =
        adapters_.emplace_back(scheduler_, rdma::NicConfig{.link_layer = blade.settings.link_layer,
                                                           .mac = mac_of_adapter(adapter.position),
                                                           .ipv4 = subnet_ | adapter.position,
                                                           .mtu = blade.settings.mtu,
                                                           .limits = blade.settings.limits,
                                                           .description = label});
    adapter_refs_.push_back({&blade, own.size(), &nic});
    own.push_back(&nic);
    rdma::Switch& top = switches_[adapter.cabled_to.device];
    top.set_label(adapter.cabled_to.port, label);
    if (plan_.placement.is_here(blade))
      top.attach_adapter(adapter.cabled_to.port, nic.port().cable(), blade.settings.link_layer);
  }
}

void Fabric::add_planned_faults() {
  for (const FaultPlan& fault : plan_.faults) {
    const BladePlan& blade = plan_.blades[index_of_blade(plan_, fault.blade)];
    if (plan_.placement.is_here(blade)) faults_.add(adapter(blade, fault.adapter), fault.spec);
  }
}

}  // namespace cnuas::lab
