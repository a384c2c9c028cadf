#include <cmath>

#include "base/error.h"
#include "lab/control/shelf_operations.h"
#include "lab/power/management.h"
#include "lab/service/handler.h"
#include "manage/modbus/rtu.h"

namespace cnuas::lab {
namespace {

namespace shelf = manage::shelf;

constexpr std::int64_t kHighestLoad = 60'000;
constexpr std::int64_t kHighestSpeed = 3600;

// Looks values up by the names of their quantities.
struct Measurements {
  Measured operator()(std::string_view name) const {
    const auto found = std::ranges::find(quantities, name, &shelf::Quantity::name);
    CNUAS_CHECK(found != quantities.end());
    const double value = values.empty() ? NAN : values[found - quantities.begin()];
    return std::isnan(value) ? std::nullopt : Measured(value);
  }

  std::span<const shelf::Quantity> quantities;
  std::vector<double> values;  // empty if the module does not answer
};

void add_module(const shelf::Shelf& device, std::size_t index, const std::optional<shelf::Reading>& reading,
                ShelfStatus& status) {
  const shelf::Slot& slot = shelf::slots()[index];
  Inline<ShelfModule> module{{slot.name, slot.address, device.state(index), device.fault(index)}};
  Measurements value_of{shelf::quantities(slot.role)};
  if (reading) {
    module.activity = reading->activity;
    module.alarms.assign(reading->alarms.begin(), reading->alarms.end());
    value_of.values = reading->values;
  }
  if (slot.role == shelf::Role::kPsu) {
    status.psus.push_back({module, value_of("input_power"), value_of("output_power"),
                           value_of("input_voltage"), value_of("output_voltage"), value_of("output_current"),
                           value_of("inlet_temperature"), value_of("fan")});
  } else {
    status.bbus.push_back({module, value_of("charge"), value_of("voltage"), value_of("current"),
                           value_of("bus_voltage"), value_of("temperature")});
  }
}

ShelfStatus describe_shelf(const LabPlan& plan, RackPower& rack) {
  shelf::Shelf& device = rack.shelf();
  const manage::modbus::Segment::Counters& counters = device.segment().counters();
  const shelf::Readings readings = device.readings();
  const Measurements value_of{shelf::shelf_quantities(), shelf::shelf_values(readings)};
  ShelfStatus status{
      .rack = rack.name(),
      .emulator = plan.manage.shelf,
      .mains = device.mains(),
      .bus_live = device.live(),
      .load = device.load(),
      .load_is_fixed = rack.fixed_load().has_value(),
      .battery_speed = device.battery_speed(),
      .modbus = {device.pty(), "127.0.0.1", device.tcp_port(), manage::modbus::kBaudRate, counters.requests,
                 counters.replies, counters.garbled, counters.unanswered, counters.overruns},
      .input_power = value_of("input_power"),
      .output_power = value_of("output_power"),
      .battery_power = value_of("battery_power"),
      .bus_voltage = value_of("bus_voltage"),
      .charge = value_of("charge")};
  for (std::size_t index = 0; index < shelf::kModules; ++index)
    add_module(device, index, readings[index], status);
  return status;
}

RackPower& chosen_rack(Request& request) { return request.lab.management().rack_named(request.text("rack")); }

ShelfList list_shelves(Request& request) {
  const LabPlan& plan = request.lab.plan();
  ShelfList result;
  if (request.arguments.contains("rack")) {
    result.shelves.push_back(describe_shelf(plan, chosen_rack(request)));
  } else if (plan.manage.enabled) {
    for (RackPower& rack : request.lab.management().racks())
      result.shelves.push_back(describe_shelf(plan, rack));
  }
  return result;
}

std::size_t chosen_module(const Request& request) {
  std::vector<std::string_view> names;
  for (const shelf::Slot& slot : shelf::slots()) names.emplace_back(slot.name);
  return index_of_name("module", request.text("module"), names);
}

std::optional<std::uint32_t> argument_within(const Request& request, const char* key, std::int64_t lowest,
                                             std::int64_t highest) {
  const std::optional<std::int64_t> value = request.arguments.integer(key);
  if (!value) return std::nullopt;
  if (*value >= lowest && *value <= highest) return static_cast<std::uint32_t>(*value);
  throw InputError("'{}' is {}; give {} to {}", key, *value, lowest, highest);
}

void set_mains(RackPower& rack, const Request& request) {
  rack.shelf().set_mains(index_of_name("state", request.text("state"), {"off", "on"}) == 1);
}

void pull_module(RackPower& rack, const Request& request) { rack.shelf().pull(chosen_module(request)); }
void insert_module(RackPower& rack, const Request& request) { rack.shelf().insert(chosen_module(request)); }

void set_load(RackPower& rack, const Request& request) {
  rack.set_fixed_load(argument_within(request, "watts", 0, kHighestLoad));
}

void set_speed(RackPower& rack, const Request& request) {
  rack.shelf().set_battery_speed(
      static_cast<std::uint16_t>(*argument_within(request, "factor", 1, kHighestSpeed)));
}

void set_module_fault(RackPower& rack, const Request& request) {
  const std::size_t module = chosen_module(request);
  const auto fault = static_cast<shelf::Fault>(
      index_of_name("fault", request.text("fault"), {kModuleFaultNames.begin(), kModuleFaultNames.end()}));
  if (rack.shelf().state(module) == shelf::Shelf::State::kPulled) {
    throw InputError("{1} has been pulled; put it back with `cnuas shelf insert {0} {1}`", rack.name(),
                     shelf::slots()[module].name);
  }
  rack.shelf().set_fault(module, fault);
}

template <void (*kApply)(RackPower&, const Request&)>
ShelfStatus change_shelf(Request& request) {
  RackPower& rack = chosen_rack(request);
  kApply(rack, request);
  return describe_shelf(request.lab.plan(), rack);
}

Readiness readiness(Request& request) {
  if (!request.lab.plan().manage.enabled) return {};
  Management& management = request.lab.management();
  if (!management.failure().empty()) throw Failure("management could not start: {}", management.failure());
  return {management.awaited()};
}

}  // namespace

void add_shelf_handlers(Handlers& all) {
  all.add("shelf", list_shelves);
  all.add("shelf status", list_shelves);
  all.add("shelf mains", change_shelf<set_mains>);
  all.add("shelf pull", change_shelf<pull_module>);
  all.add("shelf insert", change_shelf<insert_module>);
  all.add("shelf fault", change_shelf<set_module_fault>);
  all.add("shelf load", change_shelf<set_load>);
  all.add("shelf speed", change_shelf<set_speed>);
  all.add("shelf readiness", readiness);
}

}  // namespace cnuas::lab
