#include "lab/control/plan_description.h"

#include <fmt/core.h>

#include "base/quantity.h"
#include "base/record_table.h"

namespace cnuas::lab {
namespace {

PlannedBlade describe_planned_blade(const LabPlan& plan, const BladePlan& blade) {
  PlannedBlade description{blade.name, unless_empty(blade.rack)};
  for (const AdapterLimit& limit : kAdapterLimits)
    description.limits[std::string(limit.name)] = blade.settings.limits.*limit.field;
  for (std::size_t index = 0; index < blade.adapters.size(); ++index)
    description.adapters.push_back(describe_planned_adapter(plan, blade, index));
  if (plan.placement.is_split()) description.host = plan.placement.host_of(blade);
  return description;
}

// Each switch whose ports differ from the defaults, and then each port that has settings of its own.
std::vector<PlannedDcb> describe_planned_dcb(const LabPlan& plan) {
  std::vector<PlannedDcb> all;
  for (const rdma::SwitchConfig& device : plan.switches) {
    if (device.dcb != rdma::Dcb{}) all.push_back({device.name, {rdma::describe_dcb(device.dcb)}});
    for (const auto& [port, dcb] : device.port_dcb)
      all.push_back({fmt::format("{}:{}", device.name, port), {rdma::describe_dcb(dcb)}});
  }
  return all;
}

std::string count_of(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

}  // namespace

PlanDescription describe_plan(const LabPlan& plan) {
  PlanDescription description{
      .network = plan.network, .links = describe_links(plan), .dcb = describe_planned_dcb(plan)};
  for (const BladePlan& blade : plan.blades)
    description.blades.push_back(describe_planned_blade(plan, blade));
  for (const rdma::SwitchConfig& device : plan.switches)
    description.switches.push_back({device.name, device.port_count, device.console_port, device.mode});
  for (const FaultPlan& fault : plan.faults)
    description.faults.push_back(describe_fault(fault.blade, fault.adapter, fault.spec));
  if (plan.placement.is_split()) description.hosts = describe_hosts(plan);
  return description;
}

std::string render_plan(const PlanDescription& plan) {
  Table adapters{"BLADE", "DEVICE", "LINK LAYER", "MTU", "MAC", "SWITCH", "PORT"};
  for (const PlannedBlade& blade : plan.blades) {
    for (const PlannedAdapter& each : blade.adapters)
      adapters.add({blade.name, each.device, each.link_layer, each.mtu, each.mac, each.switch_, each.port});
  }
  Table switches{"SWITCH", "PORTS", "CONSOLE PORT", "PORT MODE"};
  for (const PlannedSwitch& device : plan.switches)
    switches.add({device.switch_, device.ports, device.console_port, device.port_mode});
  Table links{"FROM", "TO"};
  for (const PlannedLink& link : plan.links) links.add({link.from, link.to});
  Table dcb{"AT", "RATE", "QUEUE KIB", "PFC", "ETS", "ECN", "DCQCN"};
  for (const auto& [at, each] : plan.dcb)
    dcb.add({at, each.rate, each.queue_kib, each.pfc, each.ets, each.ecn, each.dcqcn});
  Table faults{"BLADE", "DEVICE", "OPTIONS"};
  for (const PlannedFault& fault : plan.faults) faults.add({fault.blade, fault.device, fault.options});
  Table hosts{"HOST", "SWITCHES"};
  if (plan.hosts) {
    for (const PlannedHost& host : *plan.hosts) hosts.add({host.host, host.switches});
  }

  std::string text;
  for (const Table* table : {&adapters, &switches, &links, &dcb, &faults, &hosts}) {
    if (!table->empty()) text += table->text() + "\n";
  }
  return fmt::format("{}The lab has {}.\n", text, summarise(plan));
}

PlannedAdapter describe_planned_adapter(const LabPlan& plan, const BladePlan& blade, std::size_t index) {
  const AdapterPlan& adapter = blade.adapters[index];
  const rdma::MacAddress mac = mac_of_adapter(adapter.position);
  return {.device = name_of_adapter(index),
          .link_layer = blade.settings.link_layer,
          .mtu = 128 << blade.settings.mtu,
          .mac = mac.text(),
          .guid = fmt::format("{:#018x}", rdma::eui64_of(mac)),
          .switch_ = plan.switches[adapter.cabled_to.device].name,
          .port = adapter.cabled_to.port};
}

std::vector<PlannedLink> describe_links(const LabPlan& plan) {
  const auto end = [&](const SwitchPort& at) {
    return fmt::format("{}:{}", plan.switches[at.device].name, at.port);
  };
  std::vector<PlannedLink> links;
  links.reserve(plan.links.size());
  for (const LinkPlan& link : plan.links) links.push_back({end(link.from), end(link.to)});
  return links;
}

std::vector<PlannedHost> describe_hosts(const LabPlan& plan) {
  std::vector<PlannedHost> hosts;
  while (hosts.size() < plan.placement.hosts) hosts.push_back({hosts.size()});
  for (std::size_t device = 0; device < plan.switches.size(); ++device)
    hosts[plan.placement.host_of(device)].switches.push_back(plan.switches[device].name);
  return hosts;
}

PlannedFault describe_fault(const std::string& blade, std::size_t adapter, const rdma::FaultSpec& spec) {
  PlannedFault fault{blade, name_of_adapter(adapter), spec.options()};
  for (const auto& [setting, given] : spec.given) {
    // A time may have been given with a unit, and is reported in that of its key.
    const bool is_time = setting->key().ends_with("_ms");
    const std::string text =
        is_time ? fmt::format("{}", time_units().parse(given, "ms", time_units().find("ms")->size)) : given;
    fault.settings[setting->key()] = setting->kind == Parameter::Kind::kText ? text : from_json<Scalar>(text);
  }
  return fault;
}

std::string summarise(std::size_t blades, std::size_t adapters, std::size_t switches) {
  return fmt::format("{}{} on {}", count_of(blades, "blade", "blades"),
                     adapters == blades ? "" : fmt::format(" with {} adapters", adapters),
                     count_of(switches, "switch", "switches"));
}

}  // namespace cnuas::lab
