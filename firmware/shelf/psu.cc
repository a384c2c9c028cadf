#include "psu.h"

namespace cnuas::firmware {
namespace {

using namespace manage::shelf::psu;

constexpr int kLowestMains = 180;
constexpr int kHighestMains = 305;
constexpr float kHighVolts = 51;
constexpr float kLowVolts = 48;
constexpr float kDroopAtFullLoad = 0.5;
// With the fixed loss, these make it 97.5% efficient at full load.
constexpr float kLossPerWatt = 0.02F;
constexpr float kFixedLossWatts = 16;
constexpr float kCosPhi = 0.99F;
constexpr float kOverheatedCelsius = 70;
constexpr float kTopRpm = 18'000;
constexpr uint32_t kPowerCycleMilliseconds = 5000;

constexpr float q(int bits, float value) { return value * static_cast<float>(1 << bits); }

}  // namespace

Psu::Psu(const Straps& straps) {
  set_text(kPartNumber, "CN-PSU-3000");
  set_text(kModel, "Cnuas ORv3 PSU");
  set_text(kDate, "01/2026");
  set_serial(kSerial, "PSU", straps);
  set_text(kWorkOrder, "0");
  set_text(kHardwareRevision, "A");
  set_text(manage::shelf::psu::kFirmwareRevision, firmware::kFirmwareRevision);
  set_text(kLoaderRevision, firmware::kFirmwareRevision);
  set_long(kPosition, straps.slot);
  set(kCommunication, kModbusActive);
  set(kBaudCode, 1);
  set_rounded(kLowestInput, q(6, kLowestMains));
  set_rounded(kHighestInput, q(6, kHighestMains));
  set_rounded(kHighSetPoint, q(10, kHighVolts));
  set_rounded(kLowSetPoint, q(10, kLowVolts));
}

void Psu::step(uint32_t milliseconds, const Inputs& inputs) {
  keep_time(milliseconds);
  const bool mains_ok = inputs.mains_volts >= kLowestMains && inputs.mains_volts <= kHighestMains;
  if (mains_ok != mains_ok_) {
    const uint16_t counter = mains_ok ? kPowerCycles : kOutages;
    set(counter, read(counter) + 1U);
  }
  mains_ok_ = mains_ok;
  if (inputs.fault != last_fault_ && inputs.fault != Fault::kNone) set(kFaults, read(kFaults) + 1U);
  last_fault_ = inputs.fault;
  converter_failed_ |= inputs.fault == Fault::kConverter;

  const bool able =
      mains_ok && !converter_failed_ && inputs.fault != Fault::kOverheat && milliseconds_left_off_ == 0;
  outputs_.offer = able ? Outputs::kRatedPower : Outputs::kNothing;
  // Past its rating it limits the current, and the batteries make up the rest.
  const float share =
      able && inputs.psus_sharing > 0
          ? static_cast<float>(inputs.load_watts + inputs.charging_watts) / inputs.psus_sharing
          : 0;
  const float watts = clamp(share, 0, kRatedWatts);
  raise_alarms(inputs, share > kRatedWatts);
  measure_power(inputs, watts);
  measure_heat(inputs, watts);
}

void Psu::keep_time(uint32_t milliseconds) {
  milliseconds_left_off_ -= milliseconds < milliseconds_left_off_ ? milliseconds : milliseconds_left_off_;
  const uint32_t seconds = seconds_in(milliseconds);
  set_long(kUpTime, read_long(kUpTime) + seconds);
  set_long(kTimeSinceOn, supplying() ? read_long(kTimeSinceOn) + seconds : 0);
  set_long(kClock, read_long(kClock) + seconds);
}

void Psu::raise_alarms(const Inputs& inputs, bool overloaded) {
  const bool hot = inputs.fault == Fault::kOverheat;
  const bool fan_stopped = inputs.fault == Fault::kFan;
  set(kPfcAlarms, bits_if(!mains_ok_, kAcNotOk | kBulkNotOk | kInputRelayOff) |
                      bits_if(inputs.mains_volts < kLowestMains, kAcUnderVoltage) |
                      bits_if(inputs.mains_volts > kHighestMains, kAcOverVoltage));
  set(kDcdcAlarms, bits_if(overloaded, kOverCurrent) | bits_if(converter_failed_, kDcdcFail));
  set(kTemperatureAlarms, bits_if(hot, kInletAlarm | kOutletAlarm) | bits_if(fan_stopped, kFanFailure));
  set(kGeneralAlarms, bits_if(read(kPfcAlarms) != 0, kPfcSummary) |
                          bits_if(read(kDcdcAlarms) != 0, kDcdcSummary) |
                          bits_if(read(kTemperatureAlarms) != 0, kTemperatureSummary) |
                          bits_if(converter_failed_, kDcdcConverterFailure) |
                          bits_if(hot, kTemperatureAlarm) | bits_if(fan_stopped, kFanAlarm));
}

void Psu::measure_power(const Inputs& inputs, float watts) {
  const float set_point = (read(kSettings) & kLowOutput) != 0 ? kLowVolts : kHighVolts;
  const float volts = set_point - kDroopAtFullLoad * watts / kRatedWatts;
  set_rounded(kOutputVoltage, q(10, supplying() ? volts : 0));
  set_rounded(kOutputCurrent, q(6, watts / volts));
  set_rounded(kShareCurrent, q(6, watts / volts));
  set_rounded(kOutputPower, q(3, watts));

  const float drawn = mains_ok_ ? watts * (1 + kLossPerWatt) + kFixedLossWatts : 0;
  set_rounded(kInputVoltage, q(6, inputs.mains_volts));
  set_rounded(kInputPower, q(3, drawn));
  set_rounded(kInputCurrent, q(10, mains_ok_ ? drawn / kCosPhi / inputs.mains_volts : 0));
  set_rounded(kPowerFactor, q(9, mains_ok_ ? kCosPhi : 0));
  set_rounded(kHarmonicDistortion, q(9, mains_ok_ ? 3 : 0));
  set_rounded(kBulkVoltage, q(6, mains_ok_ ? 450 : 0));
  set(kInputFrequency, inputs.mains_volts > 0 ? 50 : 0);
}

void Psu::measure_heat(const Inputs& inputs, float watts) {
  const float load = watts / kRatedWatts;
  const bool hot = inputs.fault == Fault::kOverheat;
  const bool fan_stopped = inputs.fault == Fault::kFan;
  const float inlet = hot ? kOverheatedCelsius : kRoomCelsius;
  const float outlet = inlet + 2 + load * (fan_stopped ? 30.0F : 20.0F);
  set_rounded(kInletTemperature, q(7, inlet));
  set_rounded(kOutletTemperature, q(7, outlet));
  set_rounded(kLowestTemperature, q(7, inlet));
  set_rounded(kHighestTemperature, q(7, outlet));

  // The override can only raise the speed.
  const float duty = hot || fan_stopped ? 1 : clamp(0.3F + 0.6F * load, read(kFanOverride) / 100.0F, 1);
  set_rounded(kFan0, fan_stopped ? 0 : duty * kTopRpm);
  set_rounded(kFan1, duty * kTopRpm);
}

void Psu::count(const LineErrors& errors) {
  set_long(kCrcErrors, errors.bad_crc);
  set_long(kTimeouts, errors.cut_short);
}

bool Psu::has_registers(uint32_t first, uint32_t count) const { return first + count <= kEnd; }

// The clock needs no permission, since rackmon sets it without asking for any.
Exception Psu::check_write(uint16_t number, uint16_t value) const {
  const auto legal = [](bool holds) { return holds ? Exception::kNone : Exception::kIllegalDataValue; };
  if (number == kClock || number == kClock + 1) return Exception::kNone;
  if (number < kSettings || number > kLedOverride) return Exception::kIllegalDataAddress;
  // For a node that is in the wrong state, the standard prescribes this exception.
  const uint16_t settings = number == kSettings ? value | read(kSettings) : read(kSettings);
  if ((settings & kWriteEnable) == 0 && (number != kSettings || value != 0))
    return Exception::kIllegalFunction;
  switch (number) {
    case kSettings: return legal((value & ~(kWriteEnable | kLowOutput | kClearFaults | kPowerCycle)) == 0);
    case kBaudCode: return legal(value == 1);
    case kFanOverride: return legal(value <= 100);
    default: return legal((value & ~kLedBits) == 0);
  }
}

void Psu::write(uint16_t number, uint16_t value) {
  if (number != kSettings) return set(number, value);
  if ((value & kClearFaults) != 0) converter_failed_ = false;
  if ((value & kPowerCycle) != 0) {
    milliseconds_left_off_ = kPowerCycleMilliseconds;
    set_long(kPowerCycleTime, read_long(kClock));
  }
  set(kSettings, value & (kWriteEnable | kLowOutput));
}

}  // namespace cnuas::firmware
