#include "lab/control/shelf_operations.h"

#include <fmt/core.h>

#include "base/record_table.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

std::string troubles_of(const ShelfModule& slot) {
  std::string text;
  if (slot.state != "running") text += fmt::format(", {} {}", slot.module, slot.state.word());
  if (slot.fault != "none") text += fmt::format(", {} fault in {}", slot.fault.word(), slot.module);
  return text;
}

std::string headline_with(const ShelfStatus& shelf, const char* if_not_live) {
  std::string troubles;
  for (const Psu& psu : shelf.psus) troubles += troubles_of(psu.slot);
  for (const Bbu& bbu : shelf.bbus) troubles += troubles_of(bbu.slot);
  return fmt::format(
      "Rack {}: mains {}, bus bar {}, load {} W{}{}{}\n", shelf.rack, shelf.mains ? "on" : "off",
      shelf.bus_live ? "live" : if_not_live, shelf.load, shelf.load_is_fixed ? " (fixed)" : "",
      shelf.battery_speed == 1 ? "" : fmt::format(", battery time x{}", shelf.battery_speed), troubles);
}

std::string headline(const ShelfStatus& shelf) { return headline_with(shelf, "dead"); }

// The supplies have yet to notice the change.
std::string render_mains(const ShelfStatus& shelf) {
  bool will_live = false;
  for (const Psu& psu : shelf.psus) will_live |= shelf.mains && troubles_of(psu.slot).empty();
  return headline_with(shelf, will_live ? "coming alive" : "dead");
}

std::string render_modules(const ShelfStatus& shelf) {
  const auto address = [](const ShelfModule& slot) {
    return fmt::format("{0} ({0:#04x})", int{slot.address});
  };
  const auto state = [](const ShelfModule& slot) {
    return slot.activity ? Cell(slot.activity) : Cell(slot.state);
  };
  Table psus{"MODULE",         "ADDRESS",      "STATE", "INPUT VOLTAGE", "INPUT POWER",
             "OUTPUT VOLTAGE", "OUTPUT POWER", "FAN",   "ALARMS"};
  for (const Psu& psu : shelf.psus) {
    psus.add({psu.slot.module, address(psu.slot), state(psu.slot), psu.input_voltage, psu.input_power,
              psu.output_voltage, psu.output_power, psu.fan, psu.slot.alarms});
  }
  Table bbus{"MODULE", "ADDRESS", "STATE", "CHARGE", "VOLTAGE", "CURRENT", "TEMPERATURE", "ALARMS"};
  for (const Bbu& bbu : shelf.bbus) {
    bbus.add({bbu.slot.module, address(bbu.slot), state(bbu.slot), bbu.charge, bbu.voltage, bbu.current,
              bbu.temperature, bbu.slot.alarms});
  }
  return psus.text() + "\n" + bbus.text();
}

std::string render_shelves(const ShelfList& result) {
  std::string text;
  for (const ShelfStatus& shelf : result.shelves) {
    const ModbusSegment& modbus = shelf.modbus;
    text += fmt::format("{}{}Modbus RTU at {} baud: {}, or TCP {}:{}\n\n{}", text.empty() ? "" : "\n",
                        headline(shelf), modbus.baud, modbus.pty, modbus.host, modbus.port,
                        render_modules(shelf));
  }
  return text.empty() ? "The lab has no power shelves; `cnuas up --manage` gives each rack one.\n" : text;
}

// Each gives the shelf's status, whose readings are still those from before the change.
Operation shelf_change(const char* name, const char* summary, std::vector<Parameter> parameters,
                       std::string (*render)(const ShelfStatus&) = headline) {
  parameters.insert(parameters.begin(), rack_parameter());
  return {.name = name,
          .summary = summary,
          .parameters = std::move(parameters),
          .changes_state = true,
          .result = rendered_by(render),
          .scope = Scope::kThisHost};
}

}  // namespace

void add_shelf_operations(std::vector<Operation>& all) {
  using Kind = Parameter::Kind;
  const Parameter module = required_text("MODULE", "psu0 to psu5, or bbu0 to bbu5");
  all.push_back({.name = "shelf",
                 .summary = "Show the power shelves, or change what happens to one",
                 .result = rendered_by(render_shelves),
                 .scope = Scope::kThisHost});
  all.push_back({.name = "shelf status",
                 .summary = "Show a shelf's readings, and where its Modbus segment is",
                 .parameters = {{"RACK", "A rack's name; by default, all", Kind::kText}},
                 .result = rendered_by(render_shelves),
                 .scope = Scope::kThisHost});
  all.push_back(shelf_change("shelf mains", "Cut a rack's mains, or restore it",
                             {required_text("STATE", "on or off")}, render_mains));
  all.push_back(shelf_change("shelf pull", "Take a PSU or BBU out", {module}));
  all.push_back(
      shelf_change("shelf insert", "Put a new PSU or BBU in place of one that is pulled or dead", {module}));
  all.push_back(shelf_change("shelf fault", "Break something in a PSU or BBU, or repair it",
                             {module, required_text("FAULT", "fan, overheat, converter or none")}));
  all.push_back(shelf_change("shelf load", "Fix a shelf's load, or let it follow the rack again",
                             {{"WATTS", "Leave it out to follow the rack", Kind::kInteger}}));
  all.push_back(shelf_change("shelf speed", "Make the batteries' time run faster",
                             {{"FACTOR", "1 to 3600", Kind::kInteger, true}}));
  all.push_back({.name = "shelf readiness",
                 .summary = "Say which parts of management have yet to start",
                 .result = unrendered<Readiness>(),
                 .scope = Scope::kThisHost});
}

}  // namespace cnuas::lab
