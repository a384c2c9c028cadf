// The operations on power shelves.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "lab/power/management.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"
#include "manage/modbus/rtu.h"

namespace cnuas::lab {
namespace {

using namespace manage::shelf;
using nlohmann::json;
using Kind = Parameter::Kind;
using Use = Parameter::Use;

constexpr std::int64_t kHighestLoad = 60'000;
constexpr std::int64_t kHighestSpeed = 3600;
// In the order of the enumerators.
constexpr std::array kModuleStates{"starting", "running", "pulled", "dead"};
const std::vector<std::string_view> kFaultNames{"none", "fan", "overheat", "converter"};

void add_values(json& object, std::span<const Quantity> names, const std::vector<double>& values) {
  for (std::size_t at = 0; at < names.size(); ++at) {
    object[std::string(names[at].name)] =
        values.empty() || std::isnan(values[at]) ? json() : json(values[at]);
  }
}

json describe_module(const Shelf& shelf, std::size_t index, const std::optional<Reading>& reading) {
  const Slot& slot = slots()[index];
  const Shelf::State state = shelf.state(index);
  json module{{"module", slot.name},
              {"address", slot.address},
              {"state", kModuleStates[static_cast<std::size_t>(state)]},
              {"fault", kFaultNames[static_cast<std::size_t>(shelf.fault(index))]},
              {"activity", reading ? json(reading->activity) : json()},
              {"alarms", reading ? json(reading->alarms) : json::array()}};
  add_values(module, quantities(slot.role), reading ? reading->values : std::vector<double>());
  return module;
}

json describe(Lab& lab, RackPower& rack) {
  Shelf& shelf = rack.shelf();
  const manage::modbus::Segment::Counters& counters = shelf.segment().counters();
  json description{{"rack", rack.name()},
                   {"emulator", name_of(lab.plan().manage.shelf)},
                   {"mains", shelf.mains()},
                   {"bus_live", shelf.live()},
                   {"load", shelf.load()},
                   {"load_is_fixed", rack.fixed_load().has_value()},
                   {"battery_speed", shelf.battery_speed()},
                   {"modbus",
                    {{"pty", shelf.pty()},
                     {"host", "127.0.0.1"},
                     {"port", shelf.tcp_port()},
                     {"baud", manage::modbus::kBaudRate},
                     {"requests", counters.requests},
                     {"replies", counters.replies},
                     {"garbled", counters.garbled},
                     {"unanswered", counters.unanswered},
                     {"overruns", counters.overruns}}}};
  const Readings readings = shelf.readings();
  add_values(description, shelf_quantities(), shelf_values(readings));
  for (std::size_t index = 0; index < kModules; ++index) {
    description[slots()[index].role == Role::kPsu ? "psus" : "bbus"].push_back(
        describe_module(shelf, index, readings[index]));
  }
  return description;
}

RackPower& chosen_rack(Lab& lab, const json& arguments) {
  return lab.management().rack_named(arguments["rack"].get<std::string>());
}

json shelf_status(Lab& lab, const json& arguments) {
  json shelves = json::array();
  if (arguments.contains("rack")) {
    shelves.push_back(describe(lab, chosen_rack(lab, arguments)));
  } else if (lab.plan().manage.enabled) {
    for (RackPower& rack : lab.management().racks()) shelves.push_back(describe(lab, rack));
  }
  return {{"shelves", std::move(shelves)}};
}

std::string headline_with(const json& shelf, const char* if_not_live) {
  std::string absent;
  for (const char* kind : {"psus", "bbus"}) {
    for (const json& module : shelf[kind]) {
      const std::string name = module["module"];
      if (module["state"] != "running") absent += fmt::format(", {} {}", name, cell_text(module["state"]));
      if (module["fault"] != "none")
        absent += fmt::format(", {} fault in {}", cell_text(module["fault"]), name);
    }
  }
  return fmt::format(
      "Rack {}: mains {}, bus bar {}, load {} W{}{}{}\n", cell_text(shelf["rack"]),
      shelf["mains"] == true ? "on" : "off", shelf["bus_live"] == true ? "live" : if_not_live,
      cell_text(shelf["load"]), shelf["load_is_fixed"] == true ? " (fixed)" : "",
      shelf["battery_speed"] == 1 ? "" : ", battery time x" + cell_text(shelf["battery_speed"]), absent);
}

std::string headline(const json& shelf) { return headline_with(shelf, "dead"); }

// The supplies have yet to notice the change.
std::string render_mains(const json& shelf) {
  const auto works = [](const json& psu) { return psu["state"] == "running" && psu["fault"] == "none"; };
  const bool will_live =
      shelf["mains"] == true && std::any_of(shelf["psus"].begin(), shelf["psus"].end(), works);
  return headline_with(shelf, will_live ? "coming alive" : "dead");
}

std::string render_modules(json modules, std::vector<std::string> columns) {
  for (json& module : modules) {
    module["address"] = fmt::format("{0} ({0:#04x})", module["address"].get<int>());
    if (!module["activity"].is_null()) module["state"] = module["activity"];
  }
  columns.insert(columns.begin(), {"module", "address", "state"});
  columns.emplace_back("alarms");
  return render_rows(modules, columns);
}

std::string render_shelf_status(const json& result) {
  std::string text;
  for (const json& shelf : result["shelves"]) {
    const json& modbus = shelf["modbus"];
    text += fmt::format("{}{}Modbus RTU at {} baud: {}, or TCP {}:{}\n\n{}\n{}", text.empty() ? "" : "\n",
                        headline(shelf), cell_text(modbus["baud"]), cell_text(modbus["pty"]),
                        cell_text(modbus["host"]), cell_text(modbus["port"]),
                        render_modules(shelf["psus"], {"input_voltage", "input_power", "output_voltage",
                                                       "output_power", "fan"}),
                        render_modules(shelf["bbus"], {"charge", "voltage", "current", "temperature"}));
  }
  return text.empty() ? "The lab has no power shelves; `cnuas up --manage` gives each rack one.\n" : text;
}

std::size_t chosen_module(const json& arguments) {
  std::vector<std::string_view> names;
  for (const Slot& slot : slots()) names.emplace_back(slot.name);
  return index_of_name("module", arguments["module"].get<std::string>(), names);
}

std::uint32_t number_within(const json& arguments, const char* name, std::int64_t lowest,
                            std::int64_t highest) {
  const json& value = arguments[name];
  if (value >= lowest && value <= highest) return value;
  throw InputError("'{}' is {}; give {} to {}", name, value.dump(), lowest, highest);
}

void set_mains(RackPower& rack, const json& arguments) {
  rack.shelf().set_mains(index_of_name("state", arguments["state"].get<std::string>(), {"off", "on"}) == 1);
}

void set_load(RackPower& rack, const json& arguments) {
  rack.set_fixed_load(arguments.contains("watts")
                          ? std::optional(number_within(arguments, "watts", 0, kHighestLoad))
                          : std::nullopt);
}

void set_speed(RackPower& rack, const json& arguments) {
  rack.shelf().set_battery_speed(
      static_cast<std::uint16_t>(number_within(arguments, "factor", 1, kHighestSpeed)));
}

void set_fault(RackPower& rack, const json& arguments) {
  const std::size_t module = chosen_module(arguments);
  const auto fault =
      static_cast<Fault>(index_of_name("fault", arguments["fault"].get<std::string>(), kFaultNames));
  if (rack.shelf().state(module) == Shelf::State::kPulled) {
    throw InputError("{1} has been pulled; put it back with `cnuas shelf insert {0} {1}`", rack.name(),
                     slots()[module].name);
  }
  rack.shelf().set_fault(module, fault);
}

// Each gives the shelf's description, whose readings are still those from before the change.
Operation change(std::string name, std::string summary, std::vector<Parameter> parameters,
                 void (*apply)(RackPower&, const json&)) {
  parameters.insert(parameters.begin(), {"rack", "A rack's name, such as a"});
  return {std::move(name),
          std::move(summary),
          std::move(parameters),
          true,
          [apply](Lab& lab, const json& arguments) {
            RackPower& rack = chosen_rack(lab, arguments);
            apply(rack, arguments);
            return describe(lab, rack);
          },
          headline};
}

json readiness(Lab& lab, const json&) {
  if (!lab.plan().manage.enabled) return {{"awaited", json::array()}};
  Management& management = lab.management();
  if (!management.failure().empty()) throw Failure("management could not start: {}", management.failure());
  return {{"awaited", management.awaited()}};
}

}  // namespace

void add_shelf_operations(std::vector<Operation>& all) {
  const Parameter module{"module", "psu0 to psu5, or bbu0 to bbu5"};
  all.push_back({"shelf",
                 "Show the power shelves, or change what happens to one",
                 {},
                 false,
                 shelf_status,
                 render_shelf_status});
  all.push_back({"shelf status",
                 "Show a shelf's readings, and where its Modbus segment is",
                 {{"rack", "A rack's name; by default, all", Kind::kText, Use::kOptional}},
                 false,
                 shelf_status,
                 render_shelf_status});
  all.push_back(
      change("shelf mains", "Cut a rack's mains, or restore it", {{"state", "on or off"}}, set_mains));
  all.back().render = render_mains;
  all.push_back(
      change("shelf pull", "Take a PSU or BBU out", {module},
             [](RackPower& rack, const json& arguments) { rack.shelf().pull(chosen_module(arguments)); }));
  all.push_back(
      change("shelf insert", "Put a new PSU or BBU in place of one that is pulled or dead", {module},
             [](RackPower& rack, const json& arguments) { rack.shelf().insert(chosen_module(arguments)); }));
  all.push_back(change("shelf fault", "Break something in a PSU or BBU, or mend it",
                       {module, {"fault", "fan, overheat, converter or none"}}, set_fault));
  all.push_back(change("shelf load", "Fix a shelf's load, or let it follow the rack again",
                       {{"watts", "Leave it out to follow the rack", Kind::kInteger, Use::kOptional}},
                       set_load));
  all.push_back(change("shelf speed", "Make the batteries' time run faster",
                       {{"factor", "1 to 3600", Kind::kInteger}}, set_speed));
  all.push_back({"shelf readiness", "Say which parts of management have yet to start", {}, false, readiness});
}

}  // namespace cnuas::lab
