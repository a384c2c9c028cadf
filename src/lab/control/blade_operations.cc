#include "lab/control/blade_operations.h"

#include "base/record_table.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

std::string render_blade_list(const BladeList& result) {
  Table table{"BLADE", "MODE", "STATE", "ADDRESS", "PID", "HYPERVISOR", "TRANSPORT"};
  for (const BladeMachine& each : result.blades)
    table.add({each.blade, each.mode, each.state, each.address, each.pid, each.hypervisor, each.transport});
  return table.text();
}

void merge_blades(Merge<BladeList> merge) { merge.by_blade(&BladeList::blades, &BladeMachine::blade); }

}  // namespace

void add_blade_operations(std::vector<Operation>& all) {
  using Kind = Parameter::Kind;
  const Parameter guest = required_text("BLADE", "A guest blade's name, such as a0");
  all.push_back({.name = "blade",
                 .summary = "List the blades, or start, stop or inspect a guest",
                 .result = rendered_by(render_blade_list),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_blades)});
  all.push_back({.name = "blade list",
                 .summary = "Show each blade's mode and state",
                 .result = rendered_by(render_blade_list),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_blades)});
  all.push_back(
      {.name = "blade start",
       .summary = "Begin to boot a guest; what is left out is as at its last start",
       .parameters = {guest,
                      {"--qemu", "The emulator's command", Kind::kText},
                      {"--image", "The directory of its kernel and initramfs", Kind::kText},
                      {"--work", "The directory that it may write to; the first given stays", Kind::kText},
                      {"--kvm", "Whether to use KVM", Kind::kFlag},
                      {"--vfio-user", "Whether QEMU has vfio-user", Kind::kFlag}},
       .changes_state = true,
       .result = unrendered<BladeMachine>(),
       .scope = Scope::kBlade});
  all.push_back({.name = "blade stop",
                 .summary = "Cut a guest's power",
                 .parameters = {guest},
                 .changes_state = true,
                 .result = unrendered<BladeMachine>(),
                 .scope = Scope::kBlade});
  all.push_back({.name = "blade console",
                 .summary = "Say where a guest's console is",
                 .parameters = {guest},
                 .result = unrendered<ConsoleFiles>(),
                 .scope = Scope::kBlade});
}

}  // namespace cnuas::lab
