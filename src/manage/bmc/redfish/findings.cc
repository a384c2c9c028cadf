#include "manage/bmc/redfish/findings.h"

#include <cmath>
#include <set>

namespace cnuas::manage::redfish {
namespace {

using namespace dbus;
using Services = std::map<std::string, Strings>;

constexpr std::array<SensorKind, 6> kSensorKinds{{{"power", "power_", "Power", "W"},
                                                  {"voltage", "voltage_", "Voltage", "V"},
                                                  {"current", "current_", "Current", "A"},
                                                  {"temperature", "temperature_", "Temperature", "Cel"},
                                                  {"fan_tach", "fantach_", "Rotational", "RPM"},
                                                  {"utilization", "utilization_", "Percent", "%"}}};

// One call to each service, however many objects it has.
Objects find_under(Bus& bus, const std::string& root, const std::string& interface,
                   std::string (*id_of)(const std::string&)) {
  std::set<std::string> services;
  try {
    for (const auto& [path, owners] :
         bus.call<std::map<std::string, Services>>(kMapper, "GetSubTree", root, 0, Strings{interface})) {
      services.insert(owners.begin()->first);
    }
  } catch (const Error& error) {
    if (error.name() != dbus::kNotFound) throw;
  }
  Objects objects;
  for (const std::string& service : services) {
    for (const auto& [path, interfaces] :
         bus.call<std::map<Path, Interfaces>>({service, root, kObjectManager}, "GetManagedObjects")) {
      if (interfaces.contains(interface)) objects[id_of(path.text)] = flatten(interfaces);
    }
  }
  objects.erase("");
  return objects;
}

std::string health_of(const Properties& object) {
  const auto alarmed = [&](const std::string& level) {
    return value_or(object, level + "AlarmLow", false) || value_or(object, level + "AlarmHigh", false);
  };
  if (!value_or(object, "Functional", true) || alarmed("Critical")) return "Critical";
  const bool lost = value_or(object, "Present", false) && !value_or(object, "Available", true);
  return lost || alarmed("Warning") ? "Warning" : "OK";
}

}  // namespace

Objects find_items(Bus& bus, const std::string& interface) {
  return find_under(bus, kInventoryRoot, interface, last_part);
}

Properties find_item(Bus& bus, const std::string& interface, const Call& call) {
  Objects items = find_items(bus, interface);
  if (!items.contains(call.id)) throw Refusal(redfish::kNotFound, {call.path});
  return std::move(items[call.id]);
}

Properties find_object(Bus& bus, const std::string& path) {
  return bus.properties({bus.call<Services>(kMapper, "GetObject", path, Strings()).begin()->first, path, ""});
}

Names ids_of(const Objects& objects) {
  Names ids;
  for (const auto& [id, object] : objects) ids.push_back(id);
  // Port 2 comes before port 10.
  std::ranges::stable_sort(ids, {}, &std::string::size);
  return ids;
}

const SensorKind* kind_of_sensor(const std::string& id) {
  const auto* found =
      std::ranges::find_if(kSensorKinds, [&](const auto& kind) { return id.starts_with(kind.prefix); });
  return found == kSensorKinds.end() ? nullptr : found;
}

std::string sensor_id(const std::string& path) {
  for (const SensorKind& kind : kSensorKinds) {
    if (path.starts_with(kSensorsRoot + "/" + kind.folder + "/")) return kind.prefix + last_part(path);
  }
  return "";
}

Objects find_sensors(Bus& bus) { return find_under(bus, kSensorsRoot, kSensorValue, sensor_id); }

std::string sensor_name(const std::string& id) {
  std::string name = id.substr(id.find('_') + 1);
  std::ranges::replace(name, '_', ' ');
  return name;
}

json number(const Properties& properties, const std::string& name) {
  const double value = value_or(properties, name, std::nan(""));
  return std::isfinite(value) ? json(value) : json();
}

json reading(const Objects& sensors, const std::string& id) {
  return sensors.contains(id) ? number(sensors.at(id), "Value") : json();
}

json excerpt(const Objects& sensors, const std::string& id) {
  return {{"DataSourceUri", kChassis + "/Sensors/" + id}, {"Reading", reading(sensors, id)}};
}

json fan_speed(const Objects& sensors, const std::string& id) {
  json speed = excerpt(sensors, id);
  const json rpm = speed["Reading"];
  speed["SpeedRPM"] = rpm;
  if (!rpm.is_null())
    speed["Reading"] = std::round(100 * rpm.get<double>() / value_or(sensors.at(id), "MaxValue", 0.0));
  return speed;
}

json older_readings(const Objects& sensors, const std::string& prefix, const std::string& path,
                    const std::string& reading_name, const std::string& range_suffix) {
  json all = json::array();
  for (const auto& [id, sensor] : sensors) {
    if (!id.starts_with(prefix)) continue;
    const std::string index = std::to_string(all.size());
    all.push_back({{"@odata.id", (path + "/").append(index)},
                   {"MemberId", index},
                   {"Name", sensor_name(id)},
                   {"Status", status_of(sensor)},
                   {reading_name, number(sensor, "Value")},
                   {"MinReadingRange" + range_suffix, number(sensor, "MinValue")},
                   {"MaxReadingRange" + range_suffix, number(sensor, "MaxValue")},
                   {"LowerThresholdNonCritical", number(sensor, "WarningLow")},
                   {"UpperThresholdNonCritical", number(sensor, "WarningHigh")},
                   {"LowerThresholdCritical", number(sensor, "CriticalLow")},
                   {"UpperThresholdCritical", number(sensor, "CriticalHigh")}});
  }
  return all;
}

json status_of(const Properties& object) {
  const char* state = !value_or(object, "Present", true)     ? "Absent"
                      : !value_or(object, "Available", true) ? "UnavailableOffline"
                                                             : "Enabled";
  json status{{"State", state}, {"Health", health_of(object)}};
  for (const std::string& alarm : value_or(object, "Alarms", Strings())) {
    status["Conditions"].push_back({{"MessageId", "ResourceEvent.1.3.ResourceErrorsDetected"},
                                    {"MessageArgs", {"Alarms", alarm}},
                                    {"Message", "The module reports the alarm " + alarm + "."},
                                    {"Severity", "Critical"}});
  }
  return status;
}

std::string worst_health(const Objects& objects) {
  std::string worst = "OK";
  for (const auto& [id, object] : objects) {
    if (const std::string health = health_of(object); health != "OK" && worst != "Critical") worst = health;
  }
  return worst;
}

json describe_item(const Properties& item) {
  json description{{"Status", status_of(item)}};
  for (const char* name : {"Manufacturer", "Model", "PartNumber", "SerialNumber"}) {
    if (!text_of(item, name).empty()) description[name] = text_of(item, name);
  }
  if (item.contains("Version")) description["FirmwareVersion"] = text_of(item, "Version");
  return description;
}

std::string power_state(const std::string& dbus_state) {
  const std::string state = last_part(dbus_state);
  if (state.starts_with("Transitioning")) return state.ends_with("Off") ? "PoweringOff" : "PoweringOn";
  return state == "Running" || state == "On" ? "On" : "Off";
}

json describe_locator(Bus& bus) {
  const bool lit = value_or(bus.properties(kIdentifyLed), "Asserted", false);
  return {{"LocationIndicatorActive", lit}, {"IndicatorLED", lit ? "Lit" : "Off"}};
}

std::optional<bool> chosen_locator(const Fields& fields) {
  std::optional<bool> lit;
  if (fields.has("IndicatorLED")) lit = fields.choice("IndicatorLED", {"Lit", "Blinking", "Off"}) != "Off";
  if (fields.has("LocationIndicatorActive")) lit = fields.boolean("LocationIndicatorActive");
  return lit;
}

}  // namespace cnuas::manage::redfish
