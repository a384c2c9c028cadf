#include "lab/control/subnet_operations.h"

#include "base/record_table.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

std::string render_managers(const ManagerList& result) {
  Table table{"SWITCH", "STATE", "NODES", "SWEEPS", "SMPS SENT", "LAST SWEEP US", "LAST FAILURE"};
  for (const ManagerStatus& each : result.managers) {
    table.add({each.switch_, each.state, each.nodes, each.sweeps, each.smps_sent, each.last_sweep_us,
               each.last_failure});
  }
  return table.empty() ? "The integrated subnet manager is off.\n" : table.text();
}

void merge_managers(Merge<ManagerList> merge) {
  merge.by_switch(&ManagerList::managers, &ManagerStatus::switch_);
}

std::string render_subnet(const SubnetStatus& result) {
  Table table{"NAME", "TYPE", "GUID", "LID", "STATE", "SM LID", "RUNS MANAGER"};
  for (const NodeStatus& node : result.nodes)
    table.add({node.name, node.type, node.guid, node.lid, node.state, node.sm_lid, node.runs_manager});
  return render_managers({result.managers}) + "\n" + table.text();
}

void merge_subnet(Merge<SubnetStatus> merge) {
  merge.by_switch(&SubnetStatus::managers, &ManagerStatus::switch_);
  merge.by_place(&SubnetStatus::nodes, [&](const NodeStatus& node) {
    return node.type == "switch" ? merge.owners().of_switch(node.name)
                                 : merge.owners().of_blade(node.name.substr(0, node.name.find(' ')));
  });
}

std::string render_routes(const RouteList& result) {
  Table table{"LID", "TO", "IB PORT", "VIA"};
  for (const LidRoute& route : result.routes) table.add({route.lid, route.to, route.ib_port, route.via});
  return table.text();
}

std::string render_groups(const GroupList& result) {
  Table table{"GID", "LID", "QKEY", "MTU", "MEMBERS"};
  for (const MulticastGroup& group : result.groups)
    table.add({group.gid, group.lid, group.qkey, group.mtu, group.members});
  return table.text();
}

void merge_groups(Merge<GroupList> merge) { merge.join(&GroupList::groups); }

}  // namespace

void add_subnet_operations(std::vector<Operation>& all) {
  all.push_back({.name = "subnet",
                 .summary = "Show the InfiniBand subnet: its manager, and each node's LID and state",
                 .result = rendered_by(render_subnet),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_subnet)});
  all.push_back({.name = "subnet routes",
                 .summary = "Show a switch's forwarding tables",
                 .parameters = {required_text("SWITCH", "A switch's name, such as a")},
                 .result = rendered_by(render_routes),
                 .scope = Scope::kSwitch});
  all.push_back({.name = "subnet groups",
                 .summary = "Show the multicast groups",
                 .result = rendered_by(render_groups),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_groups)});
  all.push_back({.name = "subnet sweep",
                 .summary = "Have the subnet manager sweep now",
                 .changes_state = true,
                 .result = rendered_by(render_managers),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_managers)});
  all.push_back({.name = "subnet manager",
                 .summary = "Start or stop the integrated subnet manager",
                 .parameters = {required_text("STATE", "on or off")},
                 .changes_state = true,
                 .result = rendered_by(render_managers),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_managers)});
}

}  // namespace cnuas::lab
