// Where a run's links and network settings come from: a system, a lab, or SimAI's files.
#include <algorithm>

#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

// With a topology file, the system gives only what the file cannot say.
System settled_system(Draft& draft, bool has_topology) {
  System system =
      draft.system ? *draft.system : system_for_gpu_type(draft.scenario.experiment.topology.gpu_type);
  const auto is_fixed = [&](const std::string& key) {
    if (!key.starts_with("server.") && !key.starts_with("fabric.")) return false;
    if (key == "fabric.mtu" || key == "fabric.buffer")
      return has_topology && (draft.has_conf_file || draft.hand_written);
    return has_topology || (draft.lab && is_fixed_by_cabling(key));
  };
  for (const Setting& setting : draft.system_settings) {
    if (is_fixed(setting.name))
      throw InputError("{}: the topology, conf or lab fixes this; leave that out and give --system alone",
                       setting.place);
    if (!draft.nccl()) throw InputError("{}: needs the fidelity nccl", setting.place);
    set_system_key(system, setting.name, setting.value, setting.place);
  }
  if (draft.nvls == true && !system.nccl.nvls)
    draft.scenario.notes.push_back(
        fmt::format("NVLS is on, but has no effect: the {} has none", system.gpu.name));
  system.nccl.nvls &= draft.nvls.value_or(true);
  system.nccl.pxn = draft.pxn.value_or(system.nccl.pxn);
  return system;
}

}  // namespace

void settle_fabric(const Request& request, Draft& draft, std::uint32_t gpus_of_workload) {
  Scenario& scenario = draft.scenario;
  Experiment& experiment = scenario.experiment;
  const bool has_topology = !experiment.topology.links.empty();
  if (!draft.nccl() && (draft.system || draft.lab))
    throw InputError(
        "the fidelity {} takes SimAI's files, not a system or a lab; give -n and -c, or use nccl",
        kFidelities[static_cast<std::size_t>(draft.fidelity)]);
  if (has_topology && draft.lab) throw InputError("a lab and a topology both give the fabric; leave one out");
  if (draft.lab && !draft.system)
    throw InputError("a lab gives only the cables; add --system for the GPUs and the rates");
  if (has_topology && draft.gpus && !draft.collective && draft.gpus != experiment.topology.gpus)
    throw InputError("--gpus is {}, but the topology has {}; leave one of the two out", *draft.gpus,
                     experiment.topology.gpus);

  const System& system = scenario.system.emplace(settled_system(draft, has_topology));
  const std::uint32_t gpus = draft.gpus.value_or(gpus_of_workload);
  if (draft.lab) {
    const Cabling cabling = request.read_lab(*draft.lab);
    experiment.topology = build_topology(system, cabling, gpus, scenario.notes);
    scenario.identity += render_topology(experiment.topology);
  } else if (!has_topology) {
    if (gpus == 0) throw InputError("the workload does not say how many GPUs it has; give --gpus");
    experiment.topology = build_cluster(system, gpus).topology;
  }

  if (!draft.nccl()) return scenario.system.reset();
  // A hand-written scenario on a topology of its own has defaults of its own.
  if (draft.hand_written && has_topology) {
    experiment.network.follow_nccl(system.nccl, experiment.topology);
  } else {
    experiment.network = network_of(system, experiment.topology);
  }
}

}  // namespace cnuas::predict
