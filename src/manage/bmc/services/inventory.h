// What the board is made of, and the sensors that are read over the sideband.
#pragma once

#include <deque>

#include "manage/bmc/dbus/sensor.h"
#include "manage/bmc/sideband.h"

namespace cnuas::manage::bmc {

class Inventory {
 public:
  Inventory(dbus::Bus& bus, const Settings& settings);

  // The words that follow "reading" and "port" on the sideband.
  void take_reading(std::string_view words);
  void take_port(std::string_view words);

 private:
  struct Port {
    Port(dbus::Bus& bus, const std::string& name);

    dbus::Object item;
    dbus::Sensor temperature, supply, transmit_power, receive_power;
  };

  void add_item(const std::string& name, dbus::Interfaces interfaces);
  void add_sled_parts(const Settings& settings);
  void add_sensors(const Settings& settings);

  dbus::Bus& bus_;
  std::deque<dbus::Object> items_;
  std::map<std::string, dbus::Sensor, std::less<>> sensors_;
  std::map<std::string, Port> ports_;
};

}  // namespace cnuas::manage::bmc
