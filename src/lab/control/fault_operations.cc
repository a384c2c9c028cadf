#include "lab/control/fault_operations.h"

#include <fmt/core.h>

#include "base/record_table.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

std::string render_counts(const FaultCounts& counts) {
  std::string text;
  for_each_count(counts, [&](std::string_view name, std::uint64_t value) {
    if (value != 0) text += fmt::format(", {} {}", name, value);
  });
  return text.empty() ? "-" : text.substr(2);
}

std::string render_faults(const std::vector<FaultStatus>& faults) {
  Table table{"ID", "BLADE", "DEVICE", "OPTIONS", "STATE", "SO FAR"};
  for (const FaultStatus& fault : faults) {
    table.add({fault.id, fault.planned.blade, fault.planned.device, fault.planned.options, fault.state,
               render_counts(fault.counters)});
  }
  return table.text();
}

std::string render_fault_list(const FaultList& result) {
  return result.faults.empty() ? "No fault is set.\n" : render_faults(result.faults);
}

std::string render_added(const FaultStatus& fault) {
  return fmt::format("Fault {} is set on {} {}: {}\n", fault.id, fault.planned.blade, fault.planned.device,
                     fault.planned.options);
}

std::string render_cleared(const ClearedFaults& result) {
  return result.cleared.empty() ? "No fault was set.\n" : "Cleared:\n" + render_faults(result.cleared);
}

void merge_faults(Merge<FaultList> merge) { merge.join(&FaultList::faults, &FaultStatus::id); }
void merge_cleared(Merge<ClearedFaults> merge) { merge.join(&ClearedFaults::cleared, &FaultStatus::id); }

}  // namespace

void add_fault_operations(std::vector<Operation>& all) {
  const Parameter only_blade{"BLADE", "Only this blade's", Parameter::Kind::kText};
  const Parameter only_id{"--id", "Only the fault with this number", Parameter::Kind::kInteger};
  std::vector<Parameter> settings{blade_parameter(), device_parameter()};
  for (const Parameter& setting : rdma::fault_settings()) settings.push_back(setting);

  all.push_back({.name = "fault",
                 .summary = "Break a blade's link or adapter on purpose, or list the faults",
                 .result = rendered_by(render_fault_list),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_faults)});
  all.push_back({.name = "fault add",
                 .summary = "Set a fault on a blade's link or adapter",
                 .parameters = settings,
                 .changes_state = true,
                 .result = rendered_by(render_added),
                 .scope = Scope::kBlade});
  all.push_back({.name = "fault list",
                 .summary = "Show the faults, and what each has done",
                 .parameters = {only_blade},
                 .result = rendered_by(render_fault_list),
                 .scope = Scope::kBlade,
                 .merge = merged_by(merge_faults)});
  all.push_back({.name = "fault clear",
                 .summary = "Remove all faults, or some",
                 .parameters = {only_blade, only_id},
                 .changes_state = true,
                 .result = rendered_by(render_cleared),
                 .scope = Scope::kFault,
                 .merge = merged_by(merge_cleared)});
}

}  // namespace cnuas::lab
