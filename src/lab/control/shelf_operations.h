// The operations on power shelves. A split lab has none.
#pragma once

#include "base/record.h"
#include "lab/plan/manage_plan.h"

namespace cnuas::lab {

// In the order of the enumerators of manage/shelf.
inline constexpr std::array<std::string_view, 4> kModuleStateNames{"starting", "running", "pulled", "dead"};
inline constexpr std::array<std::string_view, 4> kModuleFaultNames{"none", "fan", "overheat", "converter"};

// Null while no module gives it.
using Measured = std::optional<double>;

struct ShelfModule {
  std::string module;
  std::uint8_t address = 0;
  OneOf<kModuleStateNames> state;
  OneOf<kModuleFaultNames> fault;
  std::optional<std::string> activity;
  std::vector<std::string> alarms;
};

struct Psu {
  Inline<ShelfModule> slot;
  Measured input_power, output_power, input_voltage, output_voltage, output_current, inlet_temperature, fan;
};

struct Bbu {
  Inline<ShelfModule> slot;
  Measured charge, voltage, current, bus_voltage, temperature;
};

struct ModbusSegment {
  std::string pty;
  std::string host;
  std::uint16_t port = 0;
  std::uint32_t baud = 0;
  std::uint64_t requests = 0, replies = 0, garbled = 0, unanswered = 0, overruns = 0;
};

struct ShelfStatus {
  std::string rack;
  OneOf<kShelfEmulatorNames> emulator;
  bool mains = false;
  bool bus_live = false;
  std::uint32_t load = 0;
  bool load_is_fixed = false;
  std::uint16_t battery_speed = 0;
  ModbusSegment modbus;
  Measured input_power, output_power, battery_power, bus_voltage, charge;
  std::vector<Psu> psus;
  std::vector<Bbu> bbus;
};

struct ShelfList {
  std::vector<ShelfStatus> shelves;
};

struct Readiness {
  std::vector<std::string> awaited;
};

}  // namespace cnuas::lab
