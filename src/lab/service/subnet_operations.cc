// `cnuas subnet`. LIDs, states and routes are read from the devices, so they are right under any manager.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;
using rdma::subnet::ManagedNode;
using rdma::subnet::SubnetManager;

std::string guid_text(std::uint64_t guid) { return fmt::format("{:#018x}", guid); }

const std::vector<Subnets::Subnet>& subnets_of(Lab& lab) {
  if (lab.fabric().subnets().all().empty()) {
    throw Failure("this lab has no InfiniBand adapters; start one with `cnuas up --link-layer ib`");
  }
  return lab.fabric().subnets().all();
}

json describe_node(ManagedNode& node, const std::string& name) {
  constexpr const char* kStates[] = {"", "down", "init", "armed", "active"};
  const rdma::subnet::PortInfo port = node.agent().own_port_info();
  return {{"name", name},
          {"type", node.info().type == rdma::subnet::NodeType::kSwitch ? "switch" : "adapter"},
          {"guid", guid_text(node.info().port_guid)},
          {"lid", raw(port.lid)},
          {"state", kStates[port.state()]},
          {"sm_lid", raw(port.sm_lid)},
          {"runs_manager", node.agent().manager_present()}};
}

json describe_nodes(Lab& lab) {
  json nodes = json::array();
  for (rdma::Nic& adapter : lab.fabric().adapters()) {
    if (ManagedNode* node = lab.fabric().subnets().nodes_of({&adapter}).front()) {
      nodes.push_back(describe_node(*node, adapter.config().description));
    }
  }
  for (std::size_t index = 0; index < lab.fabric().switches().size(); ++index) {
    nodes.push_back(
        describe_node(lab.fabric().subnets().node_of_switch(index), lab.fabric().switches()[index].name()));
  }
  return nodes;
}

json describe_managers(Lab& lab) {
  json managers = json::array();
  for (const Subnets::Subnet& subnet : subnets_of(lab)) {
    if (!subnet.manager) continue;
    const SubnetManager& manager = *subnet.manager;
    managers.push_back(
        {{"switch", lab.fabric().switches()[subnet.home].name()},
         {"state", manager.settled() ? "settled" : "sweeping"},
         {"nodes", manager.map().nodes.size()},
         {"sweeps", manager.sweeps()},
         {"smps_sent", manager.smps_sent()},
         {"last_sweep_us", manager.last_sweep_time() / std::chrono::microseconds(1)},
         {"last_failure", manager.last_failure().empty() ? json() : json(manager.last_failure())}});
  }
  return managers;
}

json show(Lab& lab, const json&) {
  return {{"managers", describe_managers(lab)}, {"nodes", describe_nodes(lab)}};
}

std::string render_managers(const json& result) {
  if (result["managers"].empty()) return "The integrated subnet manager is off.\n";
  return render_rows(result["managers"],
                     {"switch", "state", "nodes", "sweeps", "smps_sent", "last_sweep_us", "last_failure"});
}

std::string render_all(const json& result) {
  return render_managers(result) + "\n" +
         render_rows(result["nodes"], {"name", "type", "guid", "lid", "state", "sm_lid", "runs_manager"});
}

json show_routes(Lab& lab, const json& arguments) {
  rdma::Switch& device = lab.fabric().switch_named(arguments["switch"].get<std::string>());
  const rdma::ForwardingTables& tables = device.infiniband().tables();
  const auto via = [&](std::size_t port) { return port == 0 ? "itself" : device.label(port - 1); };
  std::map<std::size_t, json> names;
  for (json& node : describe_nodes(lab)) names[node["lid"]] = std::move(node["name"]);

  json routes = json::array();
  for (std::uint16_t lid = 1; lid <= tables.linear_top; ++lid) {
    const rdma::PortNumber port = tables.route(rdma::Lid{lid});
    if (port <= device.port_count())
      routes.push_back({{"lid", lid}, {"to", names[lid]}, {"ib_port", port}, {"via", via(port)}});
  }
  for (const auto& [lid, ports] : tables.multicast) {
    for (std::size_t port = 0; port <= device.port_count(); ++port) {
      if (ports[port])
        routes.push_back({{"lid", raw(lid)}, {"to", "a group"}, {"ib_port", port}, {"via", via(port)}});
    }
  }
  return {{"switch", device.name()}, {"routes", std::move(routes)}};
}

const SubnetManager& running_manager(const Subnets::Subnet& subnet) {
  if (!subnet.manager)
    throw Failure("the integrated subnet manager is off; `cnuas subnet manager on` starts it");
  return *subnet.manager;
}

json show_groups(Lab& lab, const json&) {
  json groups = json::array();
  for (const Subnets::Subnet& subnet : subnets_of(lab)) {
    if (!subnet.is_here) continue;
    const SubnetManager& manager = running_manager(subnet);
    for (const auto& [gid, group] : manager.groups().all()) {
      json members = json::array();
      for (const auto& [port, join_state] : group.members)
        members.push_back(manager.map().find(port)->name());
      groups.push_back({{"gid", gid.text()},
                        {"lid", raw(group.record.lid)},
                        {"qkey", fmt::format("{:#x}", std::uint32_t{group.record.qkey})},
                        {"mtu", 128 << group.record.mtu.value()},
                        {"members", std::move(members)}});
    }
  }
  return {{"groups", std::move(groups)}};
}

json sweep(Lab& lab, const json&) {
  for (const Subnets::Subnet& subnet : subnets_of(lab)) {
    if (!subnet.is_here) continue;
    running_manager(subnet);
    subnet.manager->request_sweep();
  }
  return {{"managers", describe_managers(lab)}};
}

json switch_manager(Lab& lab, const json& arguments) {
  const std::string state = arguments["state"];
  if (state != "on" && state != "off") throw InputError("the state is {}; give on or off", quote_word(state));
  lab.fabric().subnets().set_managed(state == "on");
  return {{"managers", describe_managers(lab)}};
}

}  // namespace

void add_subnet_operations(std::vector<Operation>& all) {
  all.push_back({"subnet",
                 "Show the InfiniBand subnet: its manager, and each node's LID and state",
                 {},
                 false,
                 show,
                 render_all});
  all.push_back({"subnet routes",
                 "Show a switch's forwarding tables",
                 {{"switch", "A switch's name, such as a"}},
                 false,
                 show_routes,
                 [](const json& result) {
                   return render_rows(result["routes"], {"lid", "to", "ib_port", "via"});
                 }});
  all.push_back(
      {"subnet groups", "Show the multicast groups", {}, false, show_groups, [](const json& result) {
         return render_rows(result["groups"], {"gid", "lid", "qkey", "mtu", "members"});
       }});
  all.push_back({"subnet sweep", "Have the subnet manager sweep now", {}, true, sweep, render_managers});
  all.push_back({"subnet manager",
                 "Start or stop the integrated subnet manager",
                 {{"state", "on or off"}},
                 true,
                 switch_manager,
                 render_managers});
}

}  // namespace cnuas::lab
