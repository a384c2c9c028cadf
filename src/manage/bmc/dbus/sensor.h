// Sensors and inventory items, as bmcweb expects to find them.
#pragma once

#include "manage/bmc/dbus/object.h"
#include "manage/shelf/gauge.h"

namespace cnuas::manage::dbus {

class Sensor {
 public:
  // `part` is the inventory item that it measures, if not the chassis itself. It begins without a reading.
  Sensor(Bus& bus, const std::string& name, const Gauge& gauge, const std::string& chassis,
         const std::string& part = "");

  // kNoValue makes it unavailable.
  void set(double value);

 private:
  void set_alarms(const std::string& level, const Thresholds& thresholds, double value);

  Gauge gauge_;
  Object object_;
};

struct Asset {
  std::string manufacturer = "Cnuas";
  std::string model, part_number, serial;
};

// The interfaces of an item that is there and works. `kind` is the one that says what it is.
Interfaces item_interfaces(const std::string& kind, const std::string& name, const Asset& asset);
void set_asset(Object& item, const Asset& asset);

}  // namespace cnuas::manage::dbus
