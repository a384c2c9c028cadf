// LIDs, states and routes are read from the devices, so they are right under any manager.
#include "base/error.h"
#include "base/spelling.h"
#include "lab/control/subnet_operations.h"
#include "lab/service/handler.h"

namespace cnuas::lab {
namespace {

using rdma::subnet::ManagedNode;
using rdma::subnet::SubnetManager;

const std::vector<Subnets::Subnet>& subnets_of(Lab& lab) {
  if (lab.fabric().subnets().all().empty()) {
    throw Failure("this lab has no InfiniBand adapters; start one with `cnuas up --link-layer ib`");
  }
  return lab.fabric().subnets().all();
}

std::size_t count_devices(Lab& lab) {
  return lab.fabric().adapters().size() + lab.fabric().switches().size();
}

// The adapters are numbered first, and then the switches. An Ethernet adapter is no node.
void add_node(Lab& lab, std::size_t device, std::vector<NodeStatus>& nodes) {
  constexpr const char* kStates[] = {"", "down", "init", "armed", "active"};
  const bool is_adapter = device < lab.fabric().adapters().size();
  const std::size_t index = is_adapter ? device : device - lab.fabric().adapters().size();
  ManagedNode* node = is_adapter ? lab.fabric().subnets().nodes_of({&lab.fabric().adapters()[index]}).front()
                                 : &lab.fabric().subnets().node_of_switch(index);
  if (node == nullptr) return;
  const rdma::subnet::PortInfo port = node->agent().own_port_info();
  nodes.push_back({.name = is_adapter ? lab.fabric().adapters()[index].config().description
                                      : lab.fabric().switches()[index].name(),
                   .type = is_adapter ? "adapter" : "switch",
                   .guid = fmt::format("{:#018x}", std::uint64_t{node->info().port_guid}),
                   .lid = raw(port.lid),
                   .state = kStates[port.state()],
                   .sm_lid = raw(port.sm_lid),
                   .runs_manager = node->agent().manager_present()});
}

std::vector<ManagerStatus> describe_managers(Lab& lab) {
  std::vector<ManagerStatus> managers;
  for (const Subnets::Subnet& subnet : subnets_of(lab)) {
    if (!subnet.manager) continue;
    const SubnetManager& manager = *subnet.manager;
    managers.push_back({.switch_ = lab.fabric().switches()[subnet.home].name(),
                        .state = manager.settled() ? "settled" : "sweeping",
                        .nodes = manager.map().nodes.size(),
                        .sweeps = manager.sweeps(),
                        .smps_sent = manager.smps_sent(),
                        .last_sweep_us = manager.last_sweep_time() / std::chrono::microseconds(1),
                        .last_failure = unless_empty(manager.last_failure())});
  }
  return managers;
}

// The managers come first, so that nodes are never older than a manager that is said to be settled.
Sliced<SubnetStatus> show_subnet(Request& request) {
  SubnetStatus result{describe_managers(request.lab)};
  result.nodes.reserve(count_devices(request.lab));
  for (std::size_t device = 0; device < count_devices(request.lab); ++device) {
    add_node(request.lab, device, result.nodes);
    co_await request.pause();
  }
  co_return result;
}

// Each LID with a port that it leaves by. Port 0 is the switch itself.
using Exits = std::vector<std::pair<std::uint16_t, std::size_t>>;

Exits unicast_exits(rdma::Switch& device) {
  const rdma::ForwardingTables& tables = device.infiniband().tables();
  Exits exits;
  for (std::uint16_t lid = 1; lid <= tables.linear_top; ++lid) {
    const rdma::PortNumber port = tables.route(rdma::Lid{lid});
    if (port <= device.port_count()) exits.emplace_back(lid, port);
  }
  return exits;
}

Exits multicast_exits(rdma::Switch& device) {
  Exits exits;
  for (const auto& [lid, ports] : device.infiniband().tables().multicast) {
    for (std::size_t port = 0; port <= device.port_count(); ++port) {
      if (ports[port]) exits.emplace_back(raw(lid), port);
    }
  }
  return exits;
}

Sliced<RouteList> show_routes(Request& request) {
  rdma::Switch& device = request.lab.fabric().switch_named(request.text("switch"));
  RouteList result{device.name()};
  const Exits unicast = unicast_exits(device);
  const Exits multicast = multicast_exits(device);
  std::vector<std::string> labels(1, "itself");
  for (std::size_t port = 0; port < device.port_count(); ++port) labels.push_back(device.label(port));
  std::vector<NodeStatus> nodes;
  nodes.reserve(count_devices(request.lab));
  for (std::size_t index = 0; index < count_devices(request.lab); ++index) {
    add_node(request.lab, index, nodes);
    co_await request.pause();
  }
  co_await request.leave_data_thread();

  std::map<std::uint16_t, std::optional<std::string>> names;
  for (const NodeStatus& node : nodes) names[node.lid] = node.name;
  for (const auto& [lid, port] : unicast) result.routes.push_back({lid, names[lid], port, labels[port]});
  for (const auto& [lid, port] : multicast) result.routes.push_back({lid, "a group", port, labels[port]});
  co_return result;
}

const SubnetManager& running_manager(const Subnets::Subnet& subnet) {
  if (!subnet.manager)
    throw Failure("the integrated subnet manager is off; `cnuas subnet manager on` starts it");
  return *subnet.manager;
}

GroupList show_groups(Request& request) {
  GroupList result;
  for (const Subnets::Subnet& subnet : subnets_of(request.lab)) {
    if (!subnet.is_here) continue;
    const SubnetManager& manager = running_manager(subnet);
    for (const auto& [gid, group] : manager.groups().all()) {
      result.groups.push_back({.gid = gid.text(),
                               .lid = raw(group.record.lid),
                               .qkey = fmt::format("{:#x}", std::uint32_t{group.record.qkey}),
                               .mtu = 128 << group.record.mtu.value()});
      for (const auto& [port, join_state] : group.members)
        result.groups.back().members.emplace_back(manager.map().find(port)->name());
    }
  }
  return result;
}

ManagerList sweep(Request& request) {
  for (const Subnets::Subnet& subnet : subnets_of(request.lab)) {
    if (!subnet.is_here) continue;
    running_manager(subnet);
    subnet.manager->request_sweep();
  }
  return {describe_managers(request.lab)};
}

ManagerList switch_manager(Request& request) {
  const std::string& state = request.text("state");
  if (state != "on" && state != "off") throw InputError("the state is {}; give on or off", quote_word(state));
  request.lab.fabric().subnets().set_managed(state == "on");
  return {describe_managers(request.lab)};
}

}  // namespace

void add_subnet_handlers(Handlers& all) {
  all.add("subnet", show_subnet);
  all.add("subnet routes", show_routes);
  all.add("subnet groups", show_groups);
  all.add("subnet sweep", sweep);
  all.add("subnet manager", switch_manager);
}

}  // namespace cnuas::lab
