// The chassis with its sensors and both generations of thermal resources, and a switch's ports.
#include <fmt/core.h>

#include "manage/bmc/redfish/findings.h"

namespace cnuas::manage::redfish {
namespace {

using dbus::Bus;

const std::string kThermal = kChassis + "/ThermalSubsystem";
const std::string kFabric = kRoot + "/Fabrics/fabric";
const std::string kSwitch = kFabric + "/Switches/switch";

json describe_chassis(Service& service) {
  Bus& bus = service.bus;
  const Properties item = find_object(bus, dbus::kChassisPath);
  json chassis = describe_item(item);
  chassis["Status"]["HealthRollup"] = worst_health(find_items(bus, dbus::kItem));
  chassis.update(describe_locator(bus));
  chassis.update(
      {{"Name", service.settings.at("name")},
       {"ChassisType", dbus::last_part(text_of(item, "Type"))},
       {"PowerState", power_state(text_of(bus.properties(dbus::kChassisState), "CurrentPowerState"))},
       {"Links", {{"ComputerSystems", links({kSystem})}, {"ManagedBy", links({kManager})}}}});
  for (const char* part : {"Sensors", "Power", "Thermal", "PowerSubsystem", "ThermalSubsystem"}) {
    chassis[part] = link(kChassis + "/" + part);
  }
  return chassis;
}

void add_chassis(Service& service) {
  Bus& bus = service.bus;
  service.collection(kRoot + "/Chassis", "Chassis", [](Call&) { return Names{"chassis"}; });
  const json actions = service.reset_action(
      kChassis, "Chassis", Role::kOperator, {"On", "ForceOff", "PowerCycle"}, [&](const std::string& type) {
        bus.set(dbus::kChassisState, "RequestedPowerTransition",
                dbus::kChassisState.interface + ".Transition." + (type == "ForceOff" ? "Off" : type));
      });
  service.resource(kChassis, "Chassis.v1_22_0", [&, actions](Call&) {
    json chassis = describe_chassis(service);
    chassis["Actions"] = actions;
    return chassis;
  });
  service.route("PATCH", kChassis, Role::kOperator, [&](Call& call) {
    const Fields fields(call.body, kLocatorFields, service.get(call.path, call.account));
    if (const std::optional<bool> lit = chosen_locator(fields)) bus.set(dbus::kIdentifyLed, "Asserted", *lit);
    return json();
  });
}

json describe_sensor(Bus& bus, const Call& call) {
  const SensorKind* kind = kind_of_sensor(call.id);
  const auto in_path = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (kind == nullptr || !std::ranges::all_of(call.id, in_path)) throw Refusal(kNotFound, {call.path});
  const Properties sensor = find_object(
      bus, fmt::format("{}/{}/{}", dbus::kSensorsRoot, kind->folder, call.id.substr(call.id.find('_') + 1)));
  json description{{"Name", sensor_name(call.id)},
                   {"Reading", number(sensor, "Value")},
                   {"ReadingType", kind->type},
                   {"ReadingUnits", kind->units},
                   {"ReadingRangeMin", number(sensor, "MinValue")},
                   {"ReadingRangeMax", number(sensor, "MaxValue")},
                   {"Status", status_of(sensor)}};
  for (const auto& [name, property] : {std::pair{"LowerCaution", "WarningLow"},
                                       {"UpperCaution", "WarningHigh"},
                                       {"LowerCritical", "CriticalLow"},
                                       {"UpperCritical", "CriticalHigh"}}) {
    if (const json limit = number(sensor, property); !limit.is_null())
      description["Thresholds"][name]["Reading"] = limit;
  }
  return description;
}

void add_sensors(Service& service) {
  Bus& bus = service.bus;
  service.collection(kChassis + "/Sensors", "Sensor", [&](Call&) {
    const Properties association = find_object(bus, dbus::kChassisPath + "/all_sensors");
    Names ids;
    for (const std::string& path : value_or(association, "endpoints", Names()))
      ids.push_back(sensor_id(path));
    std::erase(ids, "");
    return ids;
  });
  service.resource(kChassis + "/Sensors/*", "Sensor.v1_2_0",
                   [&](Call& call) { return describe_sensor(bus, call); });
}

void add_thermal(Service& service) {
  Bus& bus = service.bus;
  service.resource(kChassis + "/Thermal", "Thermal.v1_7_0", [&](Call& call) {
    const Objects sensors = find_sensors(bus);
    json temperatures =
        older_readings(sensors, "temperature_", call.path + "#/Temperatures", "ReadingCelsius", "Temp");
    json fans = older_readings(sensors, "fantach_", call.path + "#/Fans", "Reading", "");
    for (json& fan : fans) {
      fan["ReadingUnits"] = "RPM";
      // This schema has only whole numbers for fans.
      for (json& value : fan) value = value.is_number() ? json(value.get<std::int64_t>()) : value;
    }
    return json{{"Temperatures", temperatures}, {"Fans", fans}};
  });
  service.resource(kThermal, "ThermalSubsystem.v1_0_0", [&](Call&) {
    Objects sensors = find_sensors(bus);
    std::erase_if(sensors, [](const auto& sensor) {
      return !sensor.first.starts_with("temperature_") && !sensor.first.starts_with("fantach_");
    });
    return json{{"Status", {{"State", "Enabled"}, {"Health", worst_health(sensors)}}},
                {"Fans", link(kThermal + "/Fans")},
                {"ThermalMetrics", link(kThermal + "/ThermalMetrics")}};
  });
  service.resource(kThermal + "/ThermalMetrics", "ThermalMetrics.v1_0_1", [&](Call&) {
    const Objects sensors = find_sensors(bus);
    json readings = json::array();
    for (const auto& [id, sensor] : sensors) {
      if (!id.starts_with("temperature_")) continue;
      readings.emplace_back(excerpt(sensors, id))["DeviceName"] = sensor_name(id);
    }
    return json{{"TemperatureReadingsCelsius", readings}};
  });
  service.collection(kThermal + "/Fans", "Fan",
                     [&](Call&) { return ids_of(find_items(bus, dbus::kFanItem)); });
  service.resource(kThermal + "/Fans/*", "Fan.v1_3_0", [&](Call& call) {
    json fan = describe_item(find_item(bus, dbus::kFanItem, call));
    fan["SpeedPercent"] = fan_speed(find_sensors(bus), "fantach_" + call.id);
    return fan;
  });
}

json describe_port(const Properties& port, const std::string& id) {
  const bool present = value_or(port, "Present", false);
  json module = describe_item(port);
  module.erase("Model");
  module["SupportedSFPTypes"] = Names{"QSFPDD"};
  if (present)
    module.update({{"Type", "QSFPDD"}, {"MediumType", "FiberOptic"}, {"FiberConnectionType", "SingleMode"}});
  const bool enabled = value_or(port, "Enabled", false), up = value_or(port, "LinkUp", false);
  const std::string peer = text_of(port, "Peer");
  return {{"PortId", id.substr(id.find_first_of("0123456789"))},
          {"Description", peer.empty() ? "Not cabled" : "To " + peer},
          {"Status",
           {{"State", enabled ? "Enabled" : "Disabled"}, {"Health", enabled && !up ? "Warning" : "OK"}}},
          {"LinkState", enabled ? "Enabled" : "Disabled"},
          {"LinkStatus", up        ? "LinkUp"
                         : present ? "LinkDown"
                                   : "NoLink"},
          {"SFP", module}};
}

void add_fabric(Service& service) {
  Bus& bus = service.bus;
  service.collection(kRoot + "/Fabrics", "Fabric", [](Call&) { return Names{"fabric"}; });
  service.resource(kFabric, "Fabric.v1_3_0", [](Call&) {
    return json{{"Switches", link(kFabric + "/Switches")}};
  });
  service.collection(kFabric + "/Switches", "Switch", [](Call&) { return Names{"switch"}; });
  service.resource(kSwitch, "Switch.v1_9_0", [&](Call&) {
    json device = describe_item(find_object(bus, dbus::kChassisPath));
    device.update(
        {{"PowerState", power_state(text_of(bus.properties(dbus::kChassisState), "CurrentPowerState"))},
         {"Ports", link(kSwitch + "/Ports")},
         {"Links", {{"Chassis", link(kChassis)}, {"ManagedBy", links({kManager})}}}});
    return device;
  });
  service.collection(kSwitch + "/Ports", "Port",
                     [&](Call&) { return ids_of(find_items(bus, dbus::kPortItem)); });
  service.resource(kSwitch + "/Ports/*", "Port.v1_9_0",
                   [&](Call& call) { return describe_port(find_item(bus, dbus::kPortItem, call), call.id); });
}

}  // namespace

void add_chassis_resources(Service& service) {
  add_chassis(service);
  add_sensors(service);
  add_thermal(service);
  if (service.settings.at("kind") == "tor") add_fabric(service);
}

}  // namespace cnuas::manage::redfish
