#include "lab/plan/placement.h"

#include <map>
#include <numeric>

#include "base/error.h"

namespace cnuas::lab {
namespace {

void refuse_what_cannot_be_split(const LabPlan& plan) {
  for (const BladePlan& blade : plan.blades) {
    if (blade.settings.mode == BladeMode::kHost) continue;
    throw InputError(
        "blade {} has the mode '{}', and a split lab has no guests; use `--mode host`, or one host",
        blade.name, name_of(blade.settings.mode));
  }
  if (plan.manage.enabled)
    throw InputError(
        "a split lab has no power shelves or BMCs; leave out `--manage` and [manage], or use one host");
}

// For each switch, the first of those that must share its host because a blade is cabled to both.
std::vector<std::size_t> group_switches(const LabPlan& plan) {
  std::vector<std::size_t> leader(plan.switches.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto group_of = [&](std::size_t device) {
    while (leader[device] != device) device = leader[device] = leader[leader[device]];
    return device;
  };
  for (const BladePlan& blade : plan.blades) {
    for (const AdapterPlan& adapter : blade.adapters) {
      const std::size_t one = group_of(adapter.cabled_to.device);
      const std::size_t other = group_of(blade.adapters.front().cabled_to.device);
      leader[std::max(one, other)] = std::min(one, other);
    }
  }
  for (std::size_t device = 0; device < leader.size(); ++device) leader[device] = group_of(device);
  return leader;
}

}  // namespace

Placement place_on_hosts(const LabPlan& plan, std::size_t hosts, std::size_t own_host) {
  refuse_what_cannot_be_split(plan);
  const std::vector<std::size_t> groups = group_switches(plan);
  std::map<std::size_t, std::size_t> blades_in;
  for (const BladePlan& blade : plan.blades) ++blades_in[groups[blade.adapters.front().cabled_to.device]];
  if (hosts > blades_in.size()) {
    throw InputError(
        "the lab cannot be split over {} hosts, because each needs a rack with blades and there {} {} "
        "(switches that share a blade count as one); use fewer hosts",
        hosts, blades_in.size() == 1 ? "is" : "are", blades_in.size());
  }

  Placement placement{hosts, own_host, std::vector<std::size_t>(groups.size())};
  std::size_t next_host = 0;
  std::size_t blades_placed = 0;
  std::size_t groups_left = blades_in.size();
  for (const auto& [group, blades] : blades_in) {
    // A group belongs where its middle falls, but no host may be skipped or left with nothing.
    const std::size_t fair = (2 * blades_placed + blades) * hosts / (2 * plan.blades.size());
    if (next_host <= fair || hosts - next_host == groups_left) ++next_host;
    placement.switch_hosts[group] = next_host - 1;
    blades_placed += blades;
    --groups_left;
  }
  std::size_t dealt = 0;
  for (std::size_t device = 0; device < groups.size(); ++device) {
    placement.switch_hosts[device] =
        blades_in.contains(groups[device]) ? placement.switch_hosts[groups[device]] : dealt++ % hosts;
  }
  return placement;
}

}  // namespace cnuas::lab
