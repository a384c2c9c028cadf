#include "lab/plan/plan_builder.h"

#include <algorithm>
#include <cctype>
#include <limits>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::lab {
namespace {

constexpr std::size_t kPortNotChosen = std::numeric_limits<std::size_t>::max();
constexpr std::size_t kFewestDefaultPorts = 10;
constexpr std::size_t kAddressesPerRack = 254;

std::uint16_t position_of(std::size_t rack, std::size_t index) {
  return static_cast<std::uint16_t>(rack << 8 | (index + 1));
}

// Without the hyphen, blade 10 of rack r1 and blade 0 of rack r11 would share a name.
std::string name_of_blade(const std::string& rack, std::size_t index) {
  return fmt::format("{}{}{}", rack, std::isdigit(rack.back()) != 0 ? "-" : "", index);
}

void check_name(const TomlValue& origin, const std::string& name) {
  if (is_valid_name(name)) return;
  origin.refuse(fmt::format(
      "{} cannot be a name; use up to {} ASCII letters, digits, '-' and '_', starting with a letter",
      quote_word(name), kMaxNameLength));
}

}  // namespace

bool is_valid_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  return !name.empty() && name.size() <= kMaxNameLength &&
         std::isalpha(static_cast<unsigned char>(name.front())) != 0 &&
         std::all_of(name.begin(), name.end(), is_allowed);
}

// Host names ignore case, so names must differ in more than that.
void PlanBuilder::claim_name(Names& names, const TomlValue& origin, const char* kind,
                             const std::string& name) {
  std::string folded = name;
  for (char& letter : folded) letter = static_cast<char>(std::tolower(letter));
  if (folded == "localhost") origin.refuse("'localhost' already means this machine; choose another name");
  if (const auto [earlier, added] = names.emplace(folded, &origin); !added) {
    origin.refuse(fmt::format("there is already a {} named '{}', from {}; rename one of them", kind, name,
                              earlier->second->place()));
  }
}

void PlanBuilder::count_adapters(const TomlValue& origin, std::size_t count) {
  adapters_ += count;
  if (adapters_ > kMaxAdapters) {
    origin.refuse(fmt::format("this takes the lab past the limit of {} adapters; use fewer", kMaxAdapters));
  }
}

void PlanBuilder::add_switch(const TomlValue& origin, const SwitchSpec& spec) {
  check_name(origin, spec.name);
  claim_name(switch_names_, origin, "rack or switch", spec.name);
  if (switches_.size() == kMaxSwitches) {
    origin.refuse(fmt::format("this takes the lab past the limit of {} switches; use fewer", kMaxSwitches));
  }
  switch_index_[spec.name] = switches_.size();
  plan_.switches.push_back({.name = spec.name, .guid = guid_of_switch(switches_.size()), .mode = spec.mode});
  switches_.push_back({.origin = &origin, .ports = spec.ports});
}

void PlanBuilder::add_rack(const TomlValue& origin, const RackSpec& rack) {
  CNUAS_CHECK(rackless_adapters_ == 0);
  const std::size_t adapters = rack.blades * rack.adapters_per_blade;
  if (racks_ == kMaxRacks) {
    origin.refuse(
        fmt::format("this takes the lab past the limit of {} racks; use fewer and larger ones", kMaxRacks));
  }
  if (adapters > kMaxAdaptersPerRack) {
    origin.refuse(
        fmt::format("{} blades with {} adapters each are past the limit of {} adapters in a rack; "
                    "split the rack",
                    rack.blades, rack.adapters_per_blade, kMaxAdaptersPerRack));
  }
  if (adapters > rack.top.ports.value_or(adapters)) {
    origin.refuse(fmt::format("its {} adapters do not fit on {} ports; raise 'ports' or leave it out",
                              adapters, rack.top.ports.value_or(0)));
  }
  count_adapters(origin, adapters);
  add_switch(origin, rack.top);

  for (std::size_t index = 0; index < rack.blades; ++index) {
    BladePlan blade{
        .name = name_of_blade(rack.top.name, index), .rack = rack.top.name, .settings = rack.settings};
    claim_name(blade_names_, origin, "blade", blade.name);
    // First adapters come first, so that a blade's own port and address do not depend on how many it has.
    for (std::size_t port = index; port < adapters; port += rack.blades) {
      blade.adapters.push_back({position_of(racks_, port), reserve({&origin, rack.top.name, port})});
    }
    plan_.blades.push_back(std::move(blade));
  }
  ++racks_;
}

void PlanBuilder::add_blade(const TomlValue& origin, const std::string& name, const AdapterSettings& settings,
                            const std::vector<CableEnd>& adapters) {
  check_name(origin, name);
  claim_name(blade_names_, origin, "blade", name);
  count_adapters(origin, adapters.size());
  BladePlan blade{.name = name, .settings = settings};
  for (const CableEnd& end : adapters) {
    const std::size_t rack = racks_ + rackless_adapters_ / kAddressesPerRack;
    if (rack >= kMaxRacks) origin.refuse("the racks have left no address for this blade; use fewer racks");
    blade.adapters.push_back({position_of(rack, rackless_adapters_++ % kAddressesPerRack), reserve(end)});
  }
  plan_.blades.push_back(std::move(blade));
}

void PlanBuilder::add_link(const CableEnd& from, const CableEnd& to) {
  plan_.links.push_back({reserve(from), reserve(to)});
}

// An end that names no port gets one only in finish(), when all that do name one have been seen.
SwitchPort PlanBuilder::reserve(const CableEnd& end) {
  const auto found = switch_index_.find(end.device);
  if (found == switch_index_.end()) {
    try {
      index_of_switch(plan_, end.device);
    } catch (const InputError& unknown) {
      end.origin->refuse(unknown.what());
    }
  }
  SwitchState& state = switches_[found->second];
  if (end.port) {
    if (*end.port >= state.most_ports()) {
      end.origin->refuse(fmt::format("switch '{}' has no port {}; choose one from 0 to {}", end.device,
                                     *end.port, state.most_ports() - 1));
    }
    if (const auto [earlier, added] = state.taken.emplace(*end.port, end.origin); !added) {
      end.origin->refuse(
          fmt::format("port {} of switch '{}' already has a cable, from {}; choose another, or "
                      "write just \"{}\" for a free one",
                      *end.port, end.device, earlier->second->place(), end.device));
    }
  }
  if (++state.cables > state.most_ports()) {
    end.origin->refuse(
        fmt::format("all {} ports of switch '{}' are in use; {}", state.most_ports(), end.device,
                    state.most_ports() < rdma::kMaxSwitchPorts ? "raise its 'ports'" : "add a switch"));
  }
  return {found->second, end.port.value_or(kPortNotChosen)};
}

void PlanBuilder::choose_port(SwitchPort& end) {
  if (end.port != kPortNotChosen) return;
  SwitchState& state = switches_[end.device];
  end.port = 0;
  for (auto taken = state.taken.begin(); taken != state.taken.end() && taken->first == end.port; ++taken)
    ++end.port;
  state.taken[end.port] = state.origin;
}

LabPlan PlanBuilder::finish() && {
  for (BladePlan& blade : plan_.blades) {
    for (AdapterPlan& adapter : blade.adapters) choose_port(adapter.cabled_to);
  }
  for (LinkPlan& link : plan_.links) {
    choose_port(link.from);
    choose_port(link.to);
  }
  for (std::size_t index = 0; index < switches_.size(); ++index) {
    const SwitchState& state = switches_[index];
    rdma::SwitchConfig& config = plan_.switches[index];
    const std::size_t with_console = state.taken.empty() ? 1 : state.taken.rbegin()->first + 2;
    config.port_count =
        state.ports.value_or(std::clamp(with_console, kFewestDefaultPorts, rdma::kMaxSwitchPorts));
    config.console_port = config.port_count - 1;
    if (state.taken.contains(config.port_count - 1)) config.console_port.reset();
  }
  return std::move(plan_);
}

}  // namespace cnuas::lab
