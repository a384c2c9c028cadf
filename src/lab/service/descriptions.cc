#include "lab/service/descriptions.h"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "rdma/switch/management.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;

constexpr std::array kPortStates{"unknown", "down", "init", "armed", "active", "active_defer"};

json describe_planned_adapter(const LabPlan& plan, const BladePlan& blade, std::size_t index) {
  const AdapterPlan& adapter = blade.adapters[index];
  const rdma::MacAddress mac = mac_of_adapter(adapter.position);
  return {{"device", name_of_adapter(index)},
          {"link_layer", name_of(blade.settings.link_layer)},
          {"mtu", 128 << blade.settings.mtu},
          {"mac", mac.text()},
          {"guid", fmt::format("{:#018x}", rdma::eui64_of(mac))},
          {"switch", plan.switches[adapter.cabled_to.device].name},
          {"port", adapter.cabled_to.port}};
}

// Each switch whose ports differ from the defaults, and then each port that has settings of its own.
json describe_planned_dcb(const LabPlan& plan) {
  json all = json::array();
  const auto add = [&](const std::string& place, const rdma::Dcb& dcb) {
    all.emplace_back(rdma::describe_dcb(dcb))["at"] = place;
  };
  for (const rdma::SwitchConfig& device : plan.switches) {
    if (device.dcb != rdma::Dcb{}) add(device.name, device.dcb);
    for (const auto& [port, dcb] : device.port_dcb) add(fmt::format("{}:{}", device.name, port), dcb);
  }
  return all;
}

std::string count_of(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

}  // namespace

json describe_adapter(Lab& lab, const Blade& blade, std::size_t index) {
  const rdma::Nic& nic = *blade.adapters()[index];
  json description = describe_planned_adapter(lab.plan(), blade.plan(), index);
  description["address"] = rdma::Gid::from_ipv4(nic.config().ipv4).text();
  description["state"] = kPortStates.at(nic.port().settings().state);
  description["lid"] = raw(nic.port().settings().lid);
  description["gids"] = json::array();
  for (const rdma::Gid& gid : nic.port().gids()) {
    if (gid != rdma::Gid{}) description["gids"].push_back(gid.text());
  }
  return description;
}

json describe_links(const LabPlan& plan) {
  const auto end = [&](const SwitchPort& at) {
    return fmt::format("{}:{}", plan.switches[at.device].name, at.port);
  };
  json links = json::array();
  for (const LinkPlan& link : plan.links) links.push_back({{"from", end(link.from)}, {"to", end(link.to)}});
  return links;
}

json describe_hosts(const LabPlan& plan) {
  json hosts = json::array();
  while (hosts.size() < plan.placement.hosts) hosts.push_back({{"host", hosts.size()}});
  for (std::size_t device = 0; device < plan.switches.size(); ++device)
    hosts[plan.placement.host_of(device)]["switches"].push_back(plan.switches[device].name);
  return hosts;
}

json describe_fault(const std::string& blade, std::size_t adapter, const rdma::FaultSpec& spec) {
  json settings = json::object();
  for (const auto& [setting, text] : spec.given)
    settings[std::string(setting->name)] =
        setting->kind == rdma::SettingKind::kText ? json(text) : json::parse(text);
  return {{"blade", blade},
          {"device", name_of_adapter(adapter)},
          {"options", spec.options()},
          {"settings", settings}};
}

Parameter::Kind parameter_kind_of(rdma::SettingKind kind) {
  using enum Parameter::Kind;
  return std::array{kText, kInteger, kNumber, kBoolean}.at(static_cast<std::size_t>(kind));
}

json describe_plan(const LabPlan& plan) {
  json description{{"network", name_of(plan.network)}, {"links", describe_links(plan)}};
  for (const BladePlan& blade : plan.blades) {
    json entry{{"name", blade.name}, {"rack", blade.rack.empty() ? json() : json(blade.rack)}};
    for (const AdapterLimit& limit : kAdapterLimits) {
      entry["limits"][std::string(limit.name)] = blade.settings.limits.*limit.field;
    }
    for (std::size_t index = 0; index < blade.adapters.size(); ++index) {
      entry["adapters"].push_back(describe_planned_adapter(plan, blade, index));
    }
    if (plan.placement.is_split()) entry["host"] = plan.placement.host_of(blade);
    description["blades"].push_back(std::move(entry));
  }
  for (const rdma::SwitchConfig& device : plan.switches) {
    description["switches"].push_back(
        {{"switch", device.name},
         {"ports", device.port_count},
         {"console_port", device.console_port ? json(*device.console_port) : json()},
         {"port_mode", rdma::kPortModeNames[static_cast<std::size_t>(device.mode)]}});
  }
  if (plan.placement.is_split()) description["hosts"] = describe_hosts(plan);
  description["dcb"] = describe_planned_dcb(plan);
  description["faults"] = json::array();
  for (const FaultPlan& fault : plan.faults)
    description["faults"].push_back(describe_fault(fault.blade, fault.adapter, fault.spec));
  return description;
}

std::string summarise(const json& lab) {
  std::size_t adapters = 0;
  for (const json& blade : lab["blades"]) adapters += blade["adapters"].size();
  const std::size_t blades = lab["blades"].size();
  return fmt::format("{}{} on {}", count_of(blades, "blade", "blades"),
                     adapters == blades ? "" : fmt::format(" with {} adapters", adapters),
                     count_of(lab["switches"].size(), "switch", "switches"));
}

}  // namespace cnuas::lab
