#include "lab/control/gpu_operations.h"

#include <fmt/core.h>

#include "base/record_table.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

std::string mebibytes(std::uint64_t bytes) { return fmt::format("{} MiB", (bytes + (1 << 20) - 1) >> 20); }

std::string render_accelerators(const AcceleratorList& result) {
  Table devices{"BLADE", "GPU", "USED", "MEMORY", "LOAD", "PROCESSES"};
  Table processes{"BLADE", "GPU", "PID", "NAME", "USED", "LOAD", "LAUNCHES"};
  for (const AcceleratorStatus& device : result.accelerators) {
    devices.add({device.blade, device.gpu, mebibytes(device.used_bytes), mebibytes(device.total_bytes),
                 fmt::format("{}%", device.load_percent), device.processes.size()});
    for (const GpuProcess& process : device.processes) {
      processes.add({device.blade, device.gpu, process.pid, process.name, mebibytes(process.used_bytes),
                     fmt::format("{}%", process.load_percent), process.launches});
    }
  }
  return devices.text() + (processes.empty() ? "" : "\n" + processes.text());
}

void merge_accelerators(Merge<AcceleratorList> merge) {
  merge.by_blade(&AcceleratorList::accelerators, &AcceleratorStatus::blade);
}

}  // namespace

void add_gpu_operations(std::vector<Operation>& all) {
  all.push_back(
      {.name = "gpu",
       .summary = "List accelerators with their memory, load and processes",
       .parameters = {{"BLADE", "A blade's name, such as a0; by default all", Parameter::Kind::kText}},
       .result = rendered_by(render_accelerators),
       .scope = Scope::kBlade,
       .merge = merged_by(merge_accelerators)});
}

}  // namespace cnuas::lab
