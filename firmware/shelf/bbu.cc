#include "bbu.h"

namespace cnuas::firmware {
namespace {

using namespace manage::shelf::bbu;

constexpr int kCells = 11;
constexpr int kPackSensors = 4;
constexpr float kEmptyCellVolts = 3.2F;
constexpr float kFullCellVolts = 4.05F;
constexpr float kPackOhms = 0.02F;
constexpr double kAmpHours = 6;  // four and a half minutes at the rated power
constexpr float kEfficiency = 0.97F;
constexpr float kUsualChargeAmps = 2;
constexpr float kHighestChargeAmps = 5;
constexpr float kLowFraction = 0.1F;
constexpr float kTopRpm = 15'000;
// The discharger holds the bus just under the PSUs' lower set point, so it takes over when they sag.
constexpr float kDischargerVolts = 47.5F;
constexpr uint16_t kNever = 0xFFFF;

constexpr float decikelvins(float celsius) { return (celsius + 273.15F) * 10; }

}  // namespace

Bbu::Bbu(const Straps& straps) : amp_hours_(kAmpHours) {
  set_text(kManufacturer, "Cnuas");
  set_text(kModel, "Cnuas ORv3 BBU");
  set_text(kDate, "01/2026");
  set_text(kPartNumber, "CN-BBU-3000");
  set_text(kHardwareRevision, "A");
  set_text(manage::shelf::bbu::kFirmwareRevision, firmware::kFirmwareRevision);
  set_text(kWorkOrder, "0");
  set_serial(kSerial, "BBU", straps);
  set_text(kChemistry, "LION");
  set_rounded(kFullCapacity, kAmpHours * 1000);
  set_rounded(kDesignCapacity, kAmpHours * 1000);
  set_rounded(kDesignVoltage, kCells * 3600);
  set_rounded(kChargingVoltage, kCells * kFullCellVolts * 1000);
  set(kHealth, 100);
  set(kBaudCode, 1);
}

float Bbu::fraction() const { return static_cast<float>(amp_hours_ / kAmpHours); }

float Bbu::open_circuit_volts() const {
  return kCells * (kEmptyCellVolts + (kFullCellVolts - kEmptyCellVolts) * fraction());
}

void Bbu::step(uint32_t milliseconds, const Inputs& inputs) {
  set_long(kClock, read_long(kClock) + seconds_in(milliseconds));
  pass_time(milliseconds / 1000.0 * speed_);
  speed_ = inputs.battery_speed;
  converter_failed_ |= inputs.fault == Fault::kConverter;
  choose_current(inputs);
  report_charge();
  report_status(inputs);
  measure_heat(inputs);
}

void Bbu::pass_time(double seconds) {
  const double before = amp_hours_;
  const double after = before + amps_ * seconds / 3600;
  amp_hours_ = after < 0 ? 0 : after > kAmpHours ? kAmpHours : after;
  if (amps_ >= 0) return;
  amp_hours_delivered_ += before - amp_hours_;
  seconds_discharging_ += seconds;
}

void Bbu::choose_current(const Inputs& inputs) {
  const float spare = inputs.psus_sharing * kRatedWatts - static_cast<float>(inputs.load_watts);
  const bool sound = !converter_failed_ && inputs.fault != Fault::kOverheat;
  if (inputs.psus_sharing > 0 && spare >= 0) seconds_discharging_ = 0;
  const bool timed_out = read(kLongestDischarge) != 0 && seconds_discharging_ >= read(kLongestDischarge);
  const bool able = sound && amp_hours_ > 0 && !timed_out;

  const float volts = open_circuit_volts();
  const float charge_amps = read(kChargeOverride) != 0 ? read(kChargeOverride) / 100.0F : kUsualChargeAmps;
  const float charge_watts = charge_amps * volts / kEfficiency;
  const bool was_discharging = amps_ < 0;
  amps_ = 0;
  if (able && spare < 0 && inputs.bbus_sharing > 0) {
    const float watts = clamp(-spare / inputs.bbus_sharing, 0, kRatedWatts) / kEfficiency;
    amps_ = -watts / (volts - kPackOhms * watts / volts);
    if (!was_discharging) set(kDischarges, read(kDischarges) + 1U);
  } else if (sound && amp_hours_ < kAmpHours && spare >= manage::shelf::kSlots * charge_watts) {
    amps_ = charge_amps;
  }
  // In steps of 5 W, lest each small rise in voltage wake every module on the shelf.
  const int drawn = amps_ > 0 ? static_cast<int>(charge_watts / 5) * 5 : 0;
  outputs_ = {able ? Outputs::kRatedPower : Outputs::kNothing, static_cast<uint8_t>(drawn)};
}

void Bbu::report_charge() {
  const float millivolts = (open_circuit_volts() + kPackOhms * amps_) * 1000;
  set_rounded(kVoltage, millivolts);
  for (int cell = 0; cell < kCells; ++cell) set_rounded(kCellVoltages + cell, millivolts / kCells);
  set_rounded(kRelativeCharge, fraction() * 100);
  set_rounded(kAbsoluteCharge, fraction() * 100);
  set_rounded(kRemainingCapacity, static_cast<float>(amp_hours_ * 1000));
  set_rounded(kCurrent, amps_ * 100);
  set_rounded(kAverageCurrent, amps_ * 100);
  set_rounded(kChargingCurrent, amps_ > 0 ? amps_ * 100 : 0);
  set_rounded(kDischargeCurrent, amps_ < 0 ? -amps_ * 100 : 0);
  set_rounded(kTimeToEmpty, amps_ < 0 ? static_cast<float>(amp_hours_) / -amps_ * 60 : kNever);
  set(kAverageTimeToEmpty, read(kTimeToEmpty));
  set(kCycles, static_cast<unsigned>(amp_hours_delivered_ / kAmpHours));
}

void Bbu::report_status(const Inputs& inputs) {
  const bool hot = inputs.fault == Fault::kOverheat;
  const bool fan_stopped = inputs.fault == Fault::kFan;
  const bool empty = amp_hours_ <= 0;
  const bool low = fraction() < kLowFraction;
  const bool able = outputs_.offer == Outputs::kRatedPower;
  set(kStatus, bits_if(!able, kDischargeNotAllowed) | bits_if(hot || converter_failed_, kChargeNotAllowed) |
                   bits_if(hot, kTemperatureFailure) | bits_if(empty, kPackUnderVoltage) |
                   bits_if(fan_stopped, kFanFailure));
  set(kMode, bits_if(amps_ > 0, kModeCharging) | bits_if(amps_ < 0, kModeDischarging));
  set(kBatteryStatus, kInitialized | bits_if(amps_ < 0, kDischarging) | bits_if(empty, kFullyDischarged) |
                          bits_if(amp_hours_ >= kAmpHours, kFullyCharged) | bits_if(low, kCapacityAlarm) |
                          bits_if(hot, kOverTemperature));
  set(kStatusWord, bits_if(hot, kTemperatureFault) | bits_if(converter_failed_, kBoostFault) |
                       bits_if(fan_stopped, kFanFault));
  set(kBoostStatus, bits_if(converter_failed_, kBoostOverVoltage));
  set(kTemperatureStatus, bits_if(hot, kPackOverTemperature));
  set(kLeds, bits_if(able, kPowerGoodLed) | bits_if(low, kLowVoltageLed) |
                 bits_if(read(kStatusWord) != 0, kFaultLed) |
                 bits_if(read(kLedOverride) != 0, kFaultLedBlinks));

  const float capacity = inputs.psus_sharing * kRatedWatts;
  const float supplied = clamp(static_cast<float>(inputs.load_watts + inputs.charging_watts), 0, capacity);
  const bool on_psus = capacity > 0 && static_cast<float>(inputs.load_watts) <= capacity;
  const bool on_batteries = !on_psus && inputs.load_watts > 0 && inputs.bbus_sharing > 0;
  set_rounded(kShelfPower, supplied);
  set(kMainsOk, inputs.mains_volts > 0 ? 1 : 0);
  set_rounded(kBusVoltage, 1000 * (on_psus        ? 51 - 0.5F * supplied / capacity
                                   : on_batteries ? kDischargerVolts
                                                  : 0));
}

void Bbu::measure_heat(const Inputs& inputs) {
  const float effort = clamp((amps_ < 0 ? -amps_ : amps_) / 80, 0, 1);
  const float pack = inputs.fault == Fault::kOverheat ? 85 : kRoomCelsius + 1 + 25 * effort;
  for (int sensor = 0; sensor < kPackSensors; ++sensor) {
    set_rounded(kPackTemperatures + sensor, decikelvins(pack));
  }
  set_rounded(kInletTemperature, decikelvins(kRoomCelsius));
  set_rounded(kOutletTemperature, decikelvins((kRoomCelsius + pack) / 2));
  set_rounded(kChargerTemperature, decikelvins(kRoomCelsius + (amps_ > 0 ? 4 * amps_ : 0)));
  set_rounded(kDischargerTemperature, decikelvins(kRoomCelsius + (amps_ < 0 ? 40 * effort : 0)));
  const float duty = clamp(0.2F + 0.8F * effort, read(kFanOverride) / 100.0F, 1);
  set_rounded(kFan, inputs.fault == Fault::kFan ? 0 : duty * kTopRpm);
}

bool Bbu::has_registers(uint32_t first, uint32_t count) const {
  return first + count <= (first < kBaudCode ? kEndOfReadings : kEnd);
}

Exception Bbu::check_write(uint16_t number, uint16_t value) const {
  const auto legal = [](bool holds) { return holds ? Exception::kNone : Exception::kIllegalDataValue; };
  switch (number) {
    case kBaudCode: return legal(value == 1);
    case kChargeOverride: return legal(value <= kHighestChargeAmps * 100);
    case kFanOverride: return legal(value <= 100);
    case kLedOverride:
    case kClearFaults: return legal(value <= 1);
    case kLongestDischarge:
    case kClock:
    case kClock + 1: return Exception::kNone;
    default: return Exception::kIllegalDataAddress;
  }
}

void Bbu::write(uint16_t number, uint16_t value) {
  if (number != kClearFaults) return set(number, value);
  if (value != 0) converter_failed_ = false;
}

}  // namespace cnuas::firmware
