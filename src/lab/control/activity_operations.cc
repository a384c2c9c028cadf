#include "lab/control/activity_operations.h"

#include "base/record_table.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

std::string render_processes(const ProcessList& result) {
  Table table{"BLADE", "PID", "NAME"};
  for (const BladeProcess& process : result.processes)
    table.add({process.blade, process.pid, printable_name(process.name)});
  return table.text() + render_leftovers(result.left_over);
}

void merge_processes(Merge<ProcessList> merge) {
  merge.by_blade(&ProcessList::processes, &BladeProcess::blade);
  for (const ProcessList* other : merge.others()) add_leftovers(merge.merged().left_over, other->left_over);
}

std::string render_traffic(const TrafficTotals& result) {
  Table table{"SWITCH", "PORT", "LINK", "RX BYTES", "TX BYTES", "DROPS"};
  for (const PortTotals& port : result.ports)
    table.add({port.switch_, port.port, port.link, port.rx_bytes, port.tx_bytes, port.drops});
  return table.text();
}

void merge_traffic(Merge<TrafficTotals> merge) {
  merge.by_switch(&TrafficTotals::ports, &PortTotals::switch_);
}

void merge_samples(Merge<Samples> merge) {
  merge.by_switch(&Samples::switches, &SwitchSample::switch_);
  merge.by_blade(&Samples::adapters, &AdapterSample::blade);
}

}  // namespace

void add_activity_operations(std::vector<Operation>& all) {
  all.push_back({.name = "ps",
                 .summary = "List the processes that have an adapter open",
                 .result = rendered_by(render_processes),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_processes)});
  all.push_back({.name = "traffic",
                 .summary = "Show every switch port's link, bytes and drops",
                 .result = rendered_by(render_traffic),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_traffic)});
  all.push_back({.name = "samples",
                 .summary = "Give every counter of every switch port and adapter",
                 .result = unrendered<Samples>(),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_samples)});
}

}  // namespace cnuas::lab
