#include "lab/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "gpu/link/frame.h"

namespace cnuas::lab {
namespace {

constexpr char kDigits[] = "0123456789";

// Locally administered, so that it can be no real adapter's.
rdma::MacAddress make_mac(std::uint8_t kind, std::size_t number) {
  return {
      {0x02, 0x00, 0x2A, kind, static_cast<std::uint8_t>(number >> 8), static_cast<std::uint8_t>(number)}};
}

template <typename Named>
std::vector<std::string_view> names_of(const std::vector<Named>& things) {
  std::vector<std::string_view> names;
  names.reserve(things.size());
  for (const Named& thing : things) names.emplace_back(thing.name);
  return names;
}

}  // namespace

rdma::MacAddress mac_of_adapter(std::uint16_t position) { return make_mac(0, position); }
std::uint64_t guid_of_switch(std::size_t index) { return rdma::eui64_of(make_mac(1, index)); }
std::string name_of_adapter(std::size_t index) { return fmt::format("rxe{}", index); }

std::size_t index_of_name(std::string_view kind, std::string_view name,
                          const std::vector<std::string_view>& names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  // Such names differ by a digit, so the nearest in spelling would be a poor guess.
  constexpr std::size_t kMostListed = 16;
  const std::string known = names.size() <= kMostListed ? fmt::format("{}", fmt::join(names, ", "))
                                                        : fmt::format("{}, {} ... {} ({} in all)", names[0],
                                                                      names[1], names.back(), names.size());
  throw InputError(
      "there is no {} {}; {}", kind, quote_word(name),
      names.empty() ? "the file describes none, so add a [[rack]]" : "the choices are: " + known);
}

std::size_t index_of_blade(const LabPlan& plan, std::string_view name) {
  return index_of_name("blade", name, names_of(plan.blades));
}

std::size_t index_of_adapter(const BladePlan& blade, std::string_view name) {
  std::vector<std::string> names;
  while (names.size() < blade.adapters.size()) names.push_back(name_of_adapter(names.size()));
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (name == fmt::format("cnuas{}", index)) return index;  // as a guest, or `ip link`, calls it
  }
  return index_of_name("device", name, {names.begin(), names.end()});
}

std::size_t index_of_switch(const LabPlan& plan, std::string_view name) {
  return index_of_name("switch", name, names_of(plan.switches));
}

void plan_peer_fabric(LabPlan& plan) {
  std::size_t next_port = 0;
  for (BladePlan& blade : plan.blades) {
    if (blade.rack.empty() || blade.settings.accelerators.count == 0) continue;
    if (plan.peer_switches.empty() || plan.peer_switches.back().rack != blade.rack) {
      plan.peer_switches.push_back({blade.rack});
      next_port = 0;
    }
    while (blade.peer_ports.size() < blade.settings.accelerators.count && next_port < gpu::link::kMaxGpuPorts)
      blade.peer_ports.push_back({plan.peer_switches.size() - 1, next_port++});
    plan.peer_switches.back().ports = std::max(next_port, gpu::link::kDefaultGpuPorts);
  }
}

// Names can have hyphens of their own, so each is tried, and a whole name comes first.
std::vector<std::string> blades_in_range(const std::string& word,
                                         const std::vector<std::string_view>& names) {
  const auto find = [&](std::string_view name) { return std::find(names.begin(), names.end(), name); };
  if (find(word) != names.end()) return {word};
  for (std::size_t dash = word.rfind('-'); dash != 0 && dash != std::string::npos;
       dash = word.rfind('-', dash - 1)) {
    const std::string from = word.substr(0, dash);
    if (find(from) == names.end()) continue;
    std::string to = word.substr(dash + 1);
    if (to.find_first_not_of(kDigits) == std::string::npos)
      to.insert(0, from, 0, from.find_last_not_of(kDigits) + 1);
    const auto last = names.begin() + static_cast<std::ptrdiff_t>(index_of_name("blade", to, names));
    if (last < find(from))
      throw InputError("the range {} runs backwards; write {}-{}", quote_word(word), to, from);
    return {find(from), last + 1};
  }
  return {std::string(names[index_of_name("blade", word, names)])};
}

void keep_only_blades(LabPlan& plan, const std::vector<std::string>& ranges) {
  const std::vector<std::string_view> known = names_of(plan.blades);
  std::set<std::string> kept;
  for (const std::string& range : ranges) {
    for (std::string& name : blades_in_range(range, known)) kept.insert(std::move(name));
  }
  std::erase_if(plan.blades, [&](const BladePlan& blade) { return !kept.contains(blade.name); });
  std::erase_if(plan.faults, [&](const FaultPlan& fault) { return !kept.contains(fault.blade); });
}

std::vector<std::string> warnings_about(const LabPlan& plan) {
  const auto is_roce = [](const BladePlan& blade) {
    return blade.settings.link_layer == rdma::LinkLayer::kEthernet;
  };
  if (!plan.subnet_manager && std::ranges::all_of(plan.blades, is_roce))
    return {"turning the subnet manager off changes nothing in a lab with only RoCE; add `--link-layer ib`"};

  for (const BladePlan& blade : plan.blades) {
    for (const AdapterPlan& adapter : blade.adapters) {
      const rdma::SwitchConfig& top = plan.switches[adapter.cabled_to.device];
      if (top.mode != (is_roce(blade) ? rdma::PortMode::kInfiniBand : rdma::PortMode::kEthernet)) continue;
      return {
          fmt::format("{} speaks {}, which the port_mode of switch {} does not carry; \"auto\" carries both",
                      blade.name, name_of(blade.settings.link_layer), top.name)};
    }
  }

  std::vector<std::size_t> leader(plan.switches.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto island_of = [&](std::size_t device) {
    while (leader[device] != device) device = leader[device] = leader[leader[device]];
    return device;
  };
  for (const LinkPlan& link : plan.links) leader[island_of(link.from.device)] = island_of(link.to.device);
  // Separate rails are no mistake, so long as blades sit on several.
  for (const BladePlan& blade : plan.blades) {
    for (const AdapterPlan& adapter : blade.adapters) {
      leader[island_of(adapter.cabled_to.device)] = island_of(blade.adapters.front().cabled_to.device);
    }
  }

  for (const BladePlan& blade : plan.blades) {
    const BladePlan& first = plan.blades.front();
    if (island_of(blade.adapters.front().cabled_to.device) !=
        island_of(first.adapters.front().cabled_to.device)) {
      return {fmt::format("no cables lead from {} to {}; a [[link]] between their switches would join them",
                          first.name, blade.name)};
    }
  }
  return {};
}

}  // namespace cnuas::lab
