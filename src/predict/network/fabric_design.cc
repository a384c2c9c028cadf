#include "predict/network/fabric_design.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace cnuas::predict {
namespace {

void require(bool condition, std::string_view place, std::string_view problem) {
  if (!condition) throw InputError("{}: {}", place, problem);
}

}  // namespace

FabricDesign FabricDesign::defaults(Family family, bool dual_tor) {
  FabricDesign design{.family = family, .dual_tor = dual_tor || family == Family::kAlibabaHpn};
  if (family == Family::kAlibabaHpn) {
    design.gpus = 15'360;
    design.psws = 120;
  } else if (family == Family::kDcnPlus) {
    design.gpus = 512;
    design.psws = 8;
  }
  if (design.dual_tor) {
    design.nic_rate = 200 * kGbps;
    design.nics_per_asw = 128;
  }
  return design;
}

Topology build_topology(const FabricDesign& design, std::string_view place) {
  const std::uint32_t rails = design.family == FabricDesign::Family::kDcnPlus ? 1 : design.gpus_per_server;
  const std::uint32_t segment = rails * design.nics_per_asw;
  const std::uint32_t leaves_per_set = rails * ((design.gpus + segment - 1) / segment);
  const std::uint32_t sets = design.dual_tor ? 2 : 1;
  const std::uint32_t leaves = sets * leaves_per_set;
  const std::uint32_t uplinks = design.dual_plane ? design.psws / 2 : design.psws;

  Topology topology{.gpus = design.gpus,
                    .gpus_per_server = design.gpus_per_server,
                    .nvswitches = design.gpus / design.gpus_per_server,
                    .switches = leaves + design.psws,
                    .gpu_type = design.gpu_type};
  const auto visible = [](unsigned char letter) { return std::isgraph(letter) != 0; };
  require(!design.gpu_type.empty() && std::all_of(design.gpu_type.begin(), design.gpu_type.end(), visible),
          place, "the GPU type must be one word, such as H100");
  require(design.gpus % design.gpus_per_server == 0, place,
          fmt::format("{} GPUs do not fill whole servers of {}", design.gpus, design.gpus_per_server));
  require(!design.dual_plane || (design.dual_tor && design.psws % 2 == 0), place,
          "two planes need two leaves for each GPU and an even number of PSWs");
  require(topology.nvswitches + topology.switches <= kMaxSwitches, place,
          fmt::format("this makes more than the limit of {} switches", kMaxSwitches));
  require(std::max({design.nics_per_asw + uplinks, design.dual_plane ? leaves_per_set : leaves,
                    design.gpus_per_server}) <= kMaxPortsPerSwitch,
          place, fmt::format("a switch would have more than the limit of {} ports", kMaxPortsPerSwitch));
  require(design.gpus * (1 + sets) + leaves * uplinks <= kMaxLinks, place,
          fmt::format("this makes more than the limit of {} links", kMaxLinks));

  const NodeId first_leaf = topology.gpus + topology.nvswitches;
  for (NodeId gpu = 0; gpu < design.gpus; ++gpu) {
    topology.links.push_back(
        {gpu, design.gpus + topology.server_of(gpu), design.nvlink_rate, design.nvlink_delay});
    for (std::uint32_t set = 0; set < sets; ++set) {
      const NodeId leaf = first_leaf + set * leaves_per_set + gpu / segment * rails + gpu % rails;
      topology.links.push_back({gpu, leaf, design.nic_rate, design.link_delay});
    }
  }
  for (std::uint32_t leaf = 0; leaf < leaves; ++leaf) {
    const NodeId first_spine =
        first_leaf + leaves + (design.dual_plane ? leaf / leaves_per_set * uplinks : 0);
    for (std::uint32_t spine = 0; spine < uplinks; ++spine)
      topology.links.push_back(
          {first_leaf + leaf, first_spine + spine, design.uplink_rate, design.link_delay});
  }
  return topology;
}

}  // namespace cnuas::predict
