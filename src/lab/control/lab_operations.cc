#include "lab/control/lab_operations.h"

#include <fmt/core.h>

#include "base/record_table.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

std::string render_hosts(const HostList& result) {
  Table table{"HOST", "NAME", "STATE", "SWITCHES"};
  for (const HostStatus& host : result.hosts)
    table.add({host.planned.host, host.name, host.state, host.planned.switches});
  return table.empty() ? "The lab is on this host alone.\n" : table.text();
}

std::string render_status(const Status& status) {
  Table table{"BLADE", "DEVICE", "ADDRESS", "LINK LAYER", "STATE", "SWITCH", "PORT", "PROCESSES"};
  for (const BladeStatus& blade : status.blades) {
    for (const AdapterStatus& adapter : blade.adapters) {
      const PlannedAdapter& planned = adapter.planned;
      table.add({blade.name, planned.device, adapter.address, planned.link_layer, adapter.state,
                 planned.switch_, planned.port, blade.processes});
    }
  }
  return fmt::format("Lab in {} (daemon {}), {} network {}\n\n{}\n{}{}", status.directory, status.pid,
                     status.network.word(), status.subnet, table.text(), render_switches({status.switches}),
                     status.hosts ? "\n" + render_hosts({*status.hosts}) : "");
}

void merge_status(Merge<Status> merge) {
  merge.by_blade(&Status::blades, &BladeStatus::name);
  merge.by_switch(&Status::switches, &SwitchSummary::switch_);
}

std::string render_address(const AdapterStatus& adapter) { return adapter.address + "\n"; }

}  // namespace

void add_lab_operations(std::vector<Operation>& all) {
  all.push_back({.name = "status",
                 .summary = "Show the lab's blades and switches",
                 .result = rendered_by(render_status),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_status)});
  all.push_back({.name = "addr",
                 .summary = "Print a blade's IP address",
                 .parameters = {blade_parameter(), device_parameter()},
                 .result = rendered_by(render_address),
                 .scope = Scope::kBlade});
  all.push_back({.name = "hosts",
                 .summary = "List the hosts of a split lab, and which are lost",
                 .result = rendered_by(render_hosts),
                 .scope = Scope::kThisHost});
  all.push_back({.name = "enter",
                 .summary = "Make a blade ready for programs",
                 .parameters = {blade_parameter()},
                 .changes_state = true,
                 .result = unrendered<Entrance>(),
                 .scope = Scope::kThisHost});
  all.push_back({.name = "capture",
                 .summary = "Say where an adapter's frames can be had",
                 .parameters = {blade_parameter(), device_parameter()},
                 .result = unrendered<CaptureSource>(),
                 .scope = Scope::kThisHost});
  all.push_back({.name = "down",
                 .summary = "End the lab",
                 .changes_state = true,
                 .result = unrendered<Ending>(),
                 .scope = Scope::kThisHost});
}

}  // namespace cnuas::lab
