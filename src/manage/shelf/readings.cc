#include "manage/shelf/readings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cnuas::manage::shelf {
namespace {

// A block that has been read, indexed by the registers' own numbers.
struct Registers {
  std::uint16_t operator[](int number) const { return words[number - first]; }
  double fixed(int number, int bits) const { return std::ldexp((*this)[number], -bits); }
  double signed_value(int number) const { return static_cast<std::int16_t>((*this)[number]); }

  std::string text(int number, int count) const {
    std::string letters;
    for (int at = 0; at < 2 * count; ++at) {
      const int letter = (*this)[number + at / 2] >> (at % 2 == 0 ? 8 : 0) & 0xFF;
      if (letter == 0) break;
      letters += letter >= ' ' && letter <= '~' ? static_cast<char>(letter) : '?';
    }
    return letters;
  }

  Words words;
  int first;
};

struct Alarm {
  std::uint16_t number;
  std::uint16_t bit;
  std::string_view name;
};

constexpr std::array<Alarm, 8> kPsuAlarms{{
    {psu::kPfcAlarms, psu::kAcNotOk, "AC_Not_OK"},
    {psu::kPfcAlarms, psu::kAcUnderVoltage, "AC_UVP"},
    {psu::kPfcAlarms, psu::kAcOverVoltage, "AC_OVP"},
    {psu::kDcdcAlarms, psu::kOverCurrent, "Main_OCP"},
    {psu::kDcdcAlarms, psu::kDcdcFail, "DCDC_Fail"},
    {psu::kTemperatureAlarms, psu::kInletAlarm, "Inlet_Temp_Alarm"},
    {psu::kTemperatureAlarms, psu::kOutletAlarm, "Outlet_Temp_Alarm"},
    {psu::kTemperatureAlarms, psu::kFanFailure, "Fan_Failure"},
}};

constexpr std::array<Alarm, 5> kBbuAlarms{{
    {bbu::kStatus, bbu::kDischargeNotAllowed, "Discharge_Not_Allowed"},
    {bbu::kStatus, bbu::kPackUnderVoltage, "Pack_Under_Voltage"},
    {bbu::kStatus, bbu::kTemperatureFailure, "Temperature_Failure"},
    {bbu::kStatus, bbu::kFanFailure, "Fan_Failure"},
    {bbu::kStatusWord, bbu::kBoostFault, "Power_Boost_Converter_Fault"},
}};

constexpr Gauge kChargeGauge{Unit::kPercent, 0, 100, {.low = 30}, {.low = 10}};

// Those that the shelf's own values are made from come first.
enum PsuValue { kInputPower, kOutputPower };
constexpr std::array<Quantity, 7> kPsuQuantities{{
    {"input_power", {Unit::kWatts, 0, 3800}},
    {"output_power", {Unit::kWatts, 0, 3800, {.high = 2850}}},
    {"input_voltage", {Unit::kVolts, 0, 500, {200, 290}, {180, 305}}},
    {"output_voltage", {Unit::kVolts, 0, 63, {47, 53}, {44, 55}}},
    {"output_current", {Unit::kAmperes, 0, 76}},
    {"inlet_temperature", {Unit::kCelsius, 0, 127, {.high = 45}, {.high = 60}}},
    {"fan", {Unit::kRpm, 0, 25'500, {}, {.low = 1000}}},
}};

enum BbuValue { kCharge, kVoltage, kCurrent, kBusVoltage };
constexpr std::array<Quantity, 5> kBbuQuantities{{
    {"charge", kChargeGauge},
    {"voltage", {Unit::kVolts, 0, 51, {}, {33, 46}}},
    {"current", {Unit::kAmperes, -110, 10}},
    {"bus_voltage", {Unit::kVolts, 0, 63}},
    {"temperature", {Unit::kCelsius, 0, 127, {.high = 60}, {.high = 75}}},
}};

constexpr std::array<Quantity, 5> kShelfQuantities{{
    {"input_power", {Unit::kWatts, 0, 20'400}},
    {"output_power", {Unit::kWatts, 0, 20'400}},
    {"battery_power", {Unit::kWatts, 0, 20'400}},
    {"bus_voltage", {Unit::kVolts, 0, 63, {.low = 47.8}, {.low = 44}}},
    {"charge", kChargeGauge},
}};

double hundredths(double value) { return std::round(value * 100) / 100; }

Reading decode_psu(const Registers& at) {
  using namespace psu;
  return {.values = {at.fixed(psu::kInputPower, 3), at.fixed(psu::kOutputPower, 3),
                     at.fixed(kInputVoltage, 6), at.fixed(kOutputVoltage, 10), at.fixed(kOutputCurrent, 6),
                     at.signed_value(kInletTemperature) / 128, at.fixed(kFan0, 0)},
          .has_input = (at[kPfcAlarms] & kAcNotOk) == 0,
          .activity = at[kOutputVoltage] > 0 ? "supplying" : "off"};
}

// The capacities give the charge in finer steps than the percentage does.
Reading decode_bbu(const Registers& at) {
  using namespace bbu;
  return {.values = {100.0 * at[kRemainingCapacity] / std::max<int>(at[kFullCapacity], 1),
                     at[bbu::kVoltage] / 1000.0, at.signed_value(bbu::kCurrent) / 100,
                     at[bbu::kBusVoltage] / 1000.0, at[kPackTemperatures] / 10.0 - 273.15},
          .activity = (at[kMode] & kModeDischarging) != 0 ? "discharging"
                      : (at[kMode] & kModeCharging) != 0  ? "charging"
                                                          : "idle"};
}

}  // namespace

const std::array<Slot, kModules>& slots() {
  static const auto kAll = [] {
    std::array<Slot, kModules> all;
    for (std::uint8_t number = 0; number < kSlots; ++number) {
      const std::string digit = std::to_string(number);
      all[number] = {"psu" + digit, Role::kPsu, number, static_cast<std::uint8_t>(kFirstPsuAddress + number)};
      all[kSlots + number] = {"bbu" + digit, Role::kBbu, number,
                              static_cast<std::uint8_t>(kFirstBbuAddress + number)};
    }
    return all;
  }();
  return kAll;
}

Block identity_block(Role role) {
  return role == Role::kPsu ? Block{0, psu::kFirmwareRevision + 4} : Block{0, bbu::kSerial + 16};
}

Identity decode_identity(Role role, Words block) {
  const Registers at{block, 0};
  if (role == Role::kPsu) {
    return {at.text(psu::kModel, 8), at.text(psu::kPartNumber, 8), at.text(psu::kSerial, 16),
            at.text(psu::kFirmwareRevision, 4)};
  }
  return {at.text(bbu::kModel, 8), at.text(bbu::kPartNumber, 8), at.text(bbu::kSerial, 16),
          at.text(bbu::kFirmwareRevision, 4)};
}

std::span<const Quantity> quantities(Role role) {
  return role == Role::kPsu ? std::span<const Quantity>(kPsuQuantities) : kBbuQuantities;
}

Block reading_block(Role role) {
  return role == Role::kPsu ? Block{psu::kGeneralAlarms, psu::kInputCurrent + 1 - psu::kGeneralAlarms}
                            : Block{bbu::kStatus, bbu::kStatusWord + 1 - bbu::kStatus};
}

Reading decode_reading(Role role, Words block) {
  const Registers at{block, reading_block(role).first};
  Reading reading = role == Role::kPsu ? decode_psu(at) : decode_bbu(at);
  for (double& value : reading.values) value = hundredths(value);
  for (const Alarm& alarm : role == Role::kPsu ? std::span<const Alarm>(kPsuAlarms) : kBbuAlarms) {
    if ((at[alarm.number] & alarm.bit) != 0) reading.alarms.push_back(alarm.name);
  }
  return reading;
}

std::span<const Quantity> shelf_quantities() { return kShelfQuantities; }

std::vector<double> shelf_values(const Readings& readings) {
  std::vector<double> input, output, battery, bus, charge;
  for (std::size_t index = 0; index < kModules; ++index) {
    const std::optional<Reading>& reading = readings[index];
    if (!reading) continue;
    const std::vector<double>& values = reading->values;
    if (slots()[index].role == Role::kPsu) {
      input.push_back(values[kInputPower]);
      output.push_back(values[kOutputPower]);
    } else {
      battery.push_back(std::max(0.0, -values[kCurrent] * values[kVoltage]));
      bus.push_back(values[kBusVoltage]);
      charge.push_back(values[kCharge]);
    }
  }
  const auto sum = [](const std::vector<double>& all) {
    return all.empty() ? kNoValue : hundredths(std::accumulate(all.begin(), all.end(), 0.0));
  };
  const auto mean = [&](const std::vector<double>& all) {
    return hundredths(sum(all) / static_cast<double>(all.size()));
  };
  return {sum(input), sum(output), sum(battery), mean(bus), mean(charge)};
}

}  // namespace cnuas::manage::shelf
