// Inventory and sensors as they are on the bus at this moment, found through the mapper as bmcweb finds them.
#pragma once

#include "manage/bmc/redfish/service.h"

namespace cnuas::manage::redfish {

using dbus::Properties;
using dbus::text_of;
using dbus::value_or;
using Objects = std::map<std::string, Properties>;  // by Redfish id

// The inventory items that have the interface.
Objects find_items(dbus::Bus& bus, const std::string& interface);
// The one that the call names. Throws Refusal if there is none.
Properties find_item(dbus::Bus& bus, const std::string& interface, const Call& call);
Properties find_object(dbus::Bus& bus, const std::string& path);
Names ids_of(const Objects& objects);

struct SensorKind {
  const char* folder;
  const char* prefix;  // of the Redfish id
  const char* type;
  const char* units;
};

// The kind that a Redfish id begins with, or null.
const SensorKind* kind_of_sensor(const std::string& id);
std::string sensor_id(const std::string& path);
Objects find_sensors(dbus::Bus& bus);
// The part of the id after its kind, in words.
std::string sensor_name(const std::string& id);

// Null for no value.
json number(const Properties& properties, const std::string& name);
json reading(const Objects& sensors, const std::string& id);
json excerpt(const Objects& sensors, const std::string& id);
json fan_speed(const Objects& sensors, const std::string& id);
// The sensors of one kind as an array of the Power or Thermal resource, which is at `path`.
json older_readings(const Objects& sensors, const std::string& prefix, const std::string& path,
                    const std::string& reading_name, const std::string& range_suffix);

// From presence, availability, faults and alarms.
json status_of(const Properties& object);
std::string worst_health(const Objects& objects);
// Its Status, maker, model and numbers.
json describe_item(const Properties& item);

// These two are shared by the system and the chassis.
std::string power_state(const std::string& dbus_state);
json describe_locator(dbus::Bus& bus);
inline const Names kLocatorFields{"LocationIndicatorActive", "IndicatorLED"};
std::optional<bool> chosen_locator(const Fields& fields);

}  // namespace cnuas::manage::redfish
