// Both generations of a chassis's power resources, and the rack's power shelf.
#include <fmt/core.h>

#include "manage/bmc/redfish/findings.h"
#include "manage/shelf/orv3.h"

namespace cnuas::manage::redfish {
namespace {

using dbus::Bus;

const std::string kSubsystem = kChassis + "/PowerSubsystem";
const std::string kShelf = kRoot + "/PowerEquipment/PowerShelves/shelf";

std::string sensor_of(const char* kind, const std::string& module, const char* quantity) {
  return fmt::format("{}_{}_{}", kind, module, quantity);
}

json describe_supply(const Properties& item) {
  json supply = describe_item(item);
  supply.update(
      {{"PowerSupplyType", "AC"}, {"PowerCapacityWatts", shelf::kRatedWatts}, {"HotPluggable", true}});
  return supply;
}

json describe_older_power(Bus& bus, const std::string& path) {
  const Objects sensors = find_sensors(bus);
  json supplies = json::array();
  for (const auto& [id, item] : find_items(bus, dbus::kPowerSupplyItem)) {
    json supply = describe_supply(item);
    const json output = reading(sensors, sensor_of("power", id, "output_power"));
    supply.update({{"@odata.id", fmt::format("{}#/PowerSupplies/{}", path, supplies.size())},
                   {"MemberId", std::to_string(supplies.size())},
                   {"Name", id},
                   {"LineInputVoltage", reading(sensors, sensor_of("voltage", id, "input_voltage"))},
                   {"PowerInputWatts", reading(sensors, sensor_of("power", id, "input_power"))},
                   {"PowerOutputWatts", output},
                   {"LastPowerOutputWatts", output}});
    supplies.push_back(std::move(supply));
  }
  const json control{{"@odata.id", path + "#/PowerControl/0"},
                     {"MemberId", "0"},
                     {"Name", "Chassis"},
                     {"PowerConsumedWatts",
                      reading(sensors, supplies.empty() ? "power_total_power" : "power_shelf_input_power")}};
  return {{"PowerControl", json::array({control})},
          {"PowerSupplies", supplies},
          {"Voltages", older_readings(sensors, "voltage_", path + "#/Voltages", "ReadingVolts", "")}};
}

// Failed modules make it a warning. With none that works it is critical.
json describe_subsystem(Bus& bus) {
  const Objects supplies = find_items(bus, dbus::kPowerSupplyItem);
  Objects modules = find_items(bus, dbus::kBatteryItem);
  modules.insert(supplies.begin(), supplies.end());
  const auto supplying = std::ranges::count_if(
      supplies, [](const auto& supply) { return text_of(supply.second, "Activity") == "supplying"; });
  const char* health = worst_health(modules) == "OK" ? "OK" : supplying > 0 ? "Warning" : "Critical";
  json subsystem{{"Status", {{"State", "Enabled"}, {"Health", health}}},
                 {"PowerSupplies", link(kSubsystem + "/PowerSupplies")},
                 {"Batteries", link(kSubsystem + "/Batteries")}};
  if (!supplies.empty()) subsystem["CapacityWatts"] = static_cast<double>(supplying) * shelf::kRatedWatts;
  return subsystem;
}

void add_supplies(Service& service) {
  Bus& bus = service.bus;
  const std::string supplies = kSubsystem + "/PowerSupplies";
  service.collection(supplies, "PowerSupply",
                     [&](Call&) { return ids_of(find_items(bus, dbus::kPowerSupplyItem)); });
  service.resource(supplies + "/*", "PowerSupply.v1_5_0", [&](Call& call) {
    const Properties item = find_item(bus, dbus::kPowerSupplyItem, call);
    const json input = text_of(item, "Status").ends_with("Good") ? "Normal" : "LossOfInput";
    json supply = describe_supply(item);
    supply["LineInputStatus"] = value_or(item, "Available", true) ? input : json();
    supply["Metrics"] = link(call.path + "/Metrics");
    return supply;
  });
  service.resource(supplies + "/*/Metrics", "PowerSupplyMetrics.v1_0_1", [&](Call& call) {
    const Properties item = find_item(bus, dbus::kPowerSupplyItem, call);
    const Objects sensors = find_sensors(bus);
    const auto of = [&](const char* kind, const char* quantity) {
      return excerpt(sensors, sensor_of(kind, call.id, quantity));
    };
    return json{{"Status", status_of(item)},
                {"InputVoltage", of("voltage", "input_voltage")},
                {"InputPowerWatts", of("power", "input_power")},
                {"OutputPowerWatts", of("power", "output_power")},
                {"RailVoltage", json::array({of("voltage", "output_voltage")})},
                {"RailCurrentAmps", json::array({of("current", "output_current")})},
                {"TemperatureCelsius", of("temperature", "inlet_temperature")},
                {"FanSpeedPercent", fan_speed(sensors, sensor_of("fantach", call.id, "fan"))}};
  });
}

void add_batteries(Service& service) {
  Bus& bus = service.bus;
  const std::string batteries = kSubsystem + "/Batteries";
  service.collection(batteries, "Battery",
                     [&](Call&) { return ids_of(find_items(bus, dbus::kBatteryItem)); });
  service.resource(batteries + "/*", "Battery.v1_2_0", [&](Call& call) {
    const Properties item = find_item(bus, dbus::kBatteryItem, call);
    std::string state = text_of(item, "Activity");
    if (!state.empty()) state.front() = static_cast<char>(std::toupper(state.front()));
    json battery = describe_item(item);
    battery.update({{"ChargeState", state.empty() ? json() : json(state)},
                    {"HotPluggable", true},
                    {"Metrics", link(call.path + "/Metrics")}});
    return battery;
  });
  service.resource(batteries + "/*/Metrics", "BatteryMetrics.v1_0_1", [&](Call& call) {
    const Properties item = find_item(bus, dbus::kBatteryItem, call);
    const Objects sensors = find_sensors(bus);
    return json{{"Status", status_of(item)},
                {"ChargePercent", excerpt(sensors, sensor_of("utilization", call.id, "charge"))},
                {"OutputVoltages", json::array({excerpt(sensors, sensor_of("voltage", call.id, "voltage"))})},
                {"InputCurrentAmps", excerpt(sensors, sensor_of("current", call.id, "current"))},
                {"TemperatureCelsius", excerpt(sensors, sensor_of("temperature", call.id, "temperature"))}};
  });
}

void add_shelf(Service& service) {
  Bus& bus = service.bus;
  const std::string shelves = kRoot + "/PowerEquipment/PowerShelves";
  service.resource(kRoot + "/PowerEquipment", "PowerEquipment.v1_2_0", [shelves](Call&) {
    return json{{"PowerShelves", link(shelves)}};
  });
  service.collection(shelves, "PowerDistribution", [](Call&) { return Names{"shelf"}; });
  service.resource(kShelf, "PowerDistribution.v1_3_0", [&](Call&) {
    return json{{"EquipmentType", "PowerShelf"},
                {"Manufacturer", "Cnuas"},
                {"Status", describe_subsystem(bus)["Status"]},
                {"PowerSupplies", link(kSubsystem + "/PowerSupplies")},
                {"Metrics", link(kShelf + "/Metrics")},
                {"Links", {{"Chassis", links({kChassis})}, {"ManagedBy", links({kManager})}}}};
  });
  service.resource(kShelf + "/Metrics", "PowerDistributionMetrics.v1_3_0", [&](Call&) {
    return json{{"PowerWatts", excerpt(find_sensors(bus), "power_shelf_input_power")}};
  });
}

}  // namespace

void add_power_resources(Service& service) {
  Bus& bus = service.bus;
  service.resource(kChassis + "/Power", "Power.v1_7_1",
                   [&](Call& call) { return describe_older_power(bus, call.path); });
  service.resource(kSubsystem, "PowerSubsystem.v1_1_0", [&](Call&) { return describe_subsystem(bus); });
  add_supplies(service);
  add_batteries(service);
  if (service.settings.at("kind") == "rack") add_shelf(service);
}

}  // namespace cnuas::manage::redfish
