// A system's servers on cables that somebody else has laid.
#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/system/system.h"

namespace cnuas::predict {

bool is_fixed_by_cabling(std::string_view key) {
  const bool is_of_a_cable = key.ends_with("_rate") || key.ends_with("_delay") || key == "server.wiring";
  return (key.starts_with("server.") || key.starts_with("fabric.")) && !is_of_a_cable &&
         key != "fabric.mtu" && key != "fabric.buffer";
}

Topology build_topology(const System& system, const Cabling& cabling, std::uint32_t gpus,
                        std::vector<std::string>& notes) {
  std::size_t width = 0;
  for (const Cabling::Host& host : cabling.hosts) width = std::max(width, host.switches.size());
  std::vector<std::uint32_t> switch_of_gpu;
  std::vector<std::string> narrower;
  for (const Cabling::Host& host : cabling.hosts) {
    if (host.switches.size() == width) {
      switch_of_gpu.insert(switch_of_gpu.end(), host.switches.begin(), host.switches.end());
    } else {
      narrower.push_back(host.name);
    }
  }
  if (!narrower.empty()) {
    notes.push_back(fmt::format(
        "{}: the blades with {} adapters are the servers, which leaves out {} with fewer, such as {}",
        cabling.name, width, narrower.size(), quote_word(narrower.front())));
  }
  if (gpus == 0) gpus = static_cast<std::uint32_t>(switch_of_gpu.size());
  if (gpus == 0 || gpus > switch_of_gpu.size())
    throw InputError("{}: has adapters for {} GPUs, and the job has {}; use a larger lab", cabling.name,
                     switch_of_gpu.size(), gpus);

  System on_blades = system;
  // Blades with an adapter for each rail are the trays of a system whose servers have several.
  if (width != system.fabric.rails.value_or(system.server.gpus) || system.server.gpus % width != 0) {
    on_blades.server.gpus = static_cast<std::uint32_t>(width);
  }
  if (on_blades.server.gpus != system.server.gpus) {
    notes.push_back(
        fmt::format("{}: a blade has a GPU for each adapter, so NVLink joins {} here and not the system's {}",
                    cabling.name, width, system.server.gpus));
  }
  Topology topology = build_servers(on_blades, gpus);
  topology.switches = cabling.switches;
  if (topology.nvswitches + topology.switches > kMaxSwitches)
    throw InputError("{}: with its NVSwitches, this is past the limit of {} switches; use fewer GPUs",
                     cabling.name, kMaxSwitches);
  const NodeId first = topology.gpus + topology.nvswitches;
  const System::Fabric& fabric = system.fabric;
  for (NodeId gpu = 0; gpu < gpus; ++gpu)
    topology.links.push_back({gpu, first + switch_of_gpu[gpu], fabric.adapter_rate, fabric.link_delay});
  for (const auto& [one, other] : cabling.links) {
    if (one != other)
      topology.links.push_back({first + one, first + other, fabric.adapter_rate, fabric.link_delay});
  }
  return topology;
}

}  // namespace cnuas::predict
