#include "manage/bmc/dbus/sensor.h"

#include <cmath>

namespace cnuas::manage::dbus {
namespace {

struct UnitNames {
  const char* folder;
  const char* unit;
};

// In the order of Unit's enumerators.
constexpr std::array<UnitNames, 6> kUnits{{{"power", "Watts"},
                                           {"voltage", "Volts"},
                                           {"current", "Amperes"},
                                           {"temperature", "DegreesC"},
                                           {"fan_tach", "RPMS"},
                                           {"utilization", "Percent"}}};

const UnitNames& names_of(const Gauge& gauge) { return kUnits[static_cast<std::size_t>(gauge.unit)]; }
bool any(const Thresholds& thresholds) { return !std::isnan(thresholds.low) || !std::isnan(thresholds.high); }

Interfaces sensor_interfaces(const Gauge& gauge, const std::string& chassis, const std::string& part) {
  Associations associations{{"chassis", "all_sensors", chassis}};
  if (!part.empty()) associations.push_back({"inventory", "sensors", part});
  Interfaces interfaces{{kSensorValue,
                         {{"Value", kNoValue},
                          {"MinValue", gauge.min},
                          {"MaxValue", gauge.max},
                          {"Unit", kSensorValue + ".Unit." + names_of(gauge).unit}}},
                        {kAssociationDefinitions, {{"Associations", associations}}},
                        {kAvailability, {{"Available", false}}},
                        {kOperationalStatus, {{"Functional", true}}}};
  const auto add_level = [&](const std::string& level, const Thresholds& thresholds) {
    if (!any(thresholds)) return;
    interfaces[kThreshold + level] = {{level + "Low", thresholds.low},
                                      {level + "High", thresholds.high},
                                      {level + "AlarmLow", false},
                                      {level + "AlarmHigh", false}};
  };
  add_level("Warning", gauge.warning);
  add_level("Critical", gauge.critical);
  return interfaces;
}

Properties asset_properties(const Asset& asset) {
  return {{"Manufacturer", asset.manufacturer},
          {"Model", asset.model},
          {"PartNumber", asset.part_number},
          {"SparePartNumber", asset.part_number},
          {"SerialNumber", asset.serial}};
}

}  // namespace

Sensor::Sensor(Bus& bus, const std::string& name, const Gauge& gauge, const std::string& chassis,
               const std::string& part)
    : gauge_(gauge),
      object_(bus, kSensorsRoot + "/" + names_of(gauge).folder + "/" + name,
              sensor_interfaces(gauge, chassis, part)) {}

void Sensor::set(double value) {
  object_.set(kSensorValue, "Value", value);
  object_.set(kAvailability, "Available", !std::isnan(value));
  set_alarms("Warning", gauge_.warning, value);
  set_alarms("Critical", gauge_.critical, value);
}

// A comparison with kNoValue is false, so a sensor without a reading has no alarms.
void Sensor::set_alarms(const std::string& level, const Thresholds& thresholds, double value) {
  if (!any(thresholds)) return;
  object_.set(kThreshold + level, level + "AlarmLow", value <= thresholds.low);
  object_.set(kThreshold + level, level + "AlarmHigh", value >= thresholds.high);
}

Interfaces item_interfaces(const std::string& kind, const std::string& name, const Asset& asset) {
  return {{kind, {}},
          {kItem, {{"Present", true}, {"PrettyName", name}}},
          {kAsset, asset_properties(asset)},
          {kAvailability, {{"Available", true}}},
          {kOperationalStatus, {{"Functional", true}}}};
}

void set_asset(Object& item, const Asset& asset) {
  for (auto& [name, value] : asset_properties(asset)) item.set(kAsset, name, std::move(value));
}

}  // namespace cnuas::manage::dbus
