#include "lab/control/switch_operations.h"

#include "base/record_table.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"
#include "rdma/switch/commands.h"

namespace cnuas::lab {
namespace {

void merge_switches(Merge<SwitchList> merge) {
  merge.by_switch(&SwitchList::switches, &SwitchSummary::switch_);
}

}  // namespace

std::string render_switches(const SwitchList& result) {
  Table table{"SWITCH", "PORTS", "LINKS UP", "RX FRAMES", "DROPS"};
  for (const SwitchSummary& device : result.switches)
    table.add({device.switch_, device.ports, device.links_up, device.rx_frames, device.drops});
  return table.text();
}

std::string render_directory(const SocketDirectory& result) { return result.directory + "\n"; }

void add_switch_operations(std::vector<Operation>& all) {
  const Parameter device =
      required_text("SWITCH", "A switch's name; a rack's switch is named after the rack");
  all.push_back({.name = "switch",
                 .summary = "List the switches, or inspect or change one",
                 .result = rendered_by(render_switches),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_switches)});
  for (const rdma::SwitchCommand& command : rdma::switch_commands()) {
    all.push_back({.name = "switch " + command.name,
                   .summary = command.summary,
                   .parameters = {device},
                   .changes_state = command.changes_state,
                   .result = command.result,
                   .scope = Scope::kSwitch});
    for (const Parameter& parameter : command.parameters) all.back().parameters.push_back(parameter);
  }
  all.push_back({.name = "switch sockets",
                 .summary = "Open the switch's sockets for outside clients, and print their directory",
                 .parameters = {device},
                 .changes_state = true,
                 .result = rendered_by(render_directory),
                 .scope = Scope::kSwitch});
}

}  // namespace cnuas::lab
