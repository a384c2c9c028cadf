// The holding registers of Open Rack v3 power modules, numbered as rackmon's maps have them.
// The firmware includes this too, so it uses no library.
#pragma once

#include <stdint.h>

namespace cnuas::manage::shelf {

enum class Role : uint8_t { kPsu, kBbu };

inline constexpr int kSlots = 6;  // for each role
inline constexpr uint8_t kFirstPsuAddress = 0xC0;
inline constexpr uint8_t kFirstBbuAddress = 0x40;
inline constexpr float kRatedWatts = 3000;  // of each module

namespace psu {

// "Qn" marks fixed point: the register holds the value times 2^n.
enum Register : uint16_t {
  kPartNumber = 0,
  kModel = 8,
  kDate = 16,
  kSerial = 24,
  kWorkOrder = 40,
  kHardwareRevision = 44,
  kFirmwareRevision = 48,
  kUpTime = 52,
  kTimeSinceOn = 54,
  kPowerCycles = 56,
  kOutages = 57,
  kGeneralAlarms = 60,
  kPfcAlarms = 61,
  kDcdcAlarms = 62,
  kTemperatureAlarms = 63,
  kCommunication = 64,
  kFan0 = 67,
  kFan1 = 68,
  kInletTemperature = 69,  // these four are signed Q7
  kOutletTemperature = 70,
  kHighestTemperature = 71,
  kLowestTemperature = 72,
  kPosition = 73,
  kCrcErrors = 75,
  kTimeouts = 77,
  kOutputVoltage = 79,  // Q10
  kOutputCurrent = 80,  // Q6
  kShareCurrent = 81,   // Q6
  kOutputPower = 82,    // Q3
  kBulkVoltage = 83,    // Q6
  kInputFrequency = 84,
  kHarmonicDistortion = 85,  // Q9
  kPowerFactor = 86,         // Q9
  kInputPower = 87,          // Q3
  kInputVoltage = 88,        // Q6
  kInputCurrent = 89,        // Q10
  kFaults = 90,
  kPowerCycleTime = 92,
  kSettings = 94,
  kBaudCode = 95,
  kFanOverride = 96,
  kLedOverride = 97,
  kClock = 98,
  kLowestInput = 101,   // Q6
  kHighestInput = 102,  // Q6
  kHighSetPoint = 103,  // Q10
  kLowSetPoint = 104,   // Q10
  kLoaderRevision = 106,
  kEnd = 110,
};

// Bits of kGeneralAlarms.
inline constexpr uint16_t kPfcSummary = 1 << 0, kDcdcSummary = 1 << 1, kTemperatureSummary = 1 << 2,
                          kDcdcConverterFailure = 1 << 9, kTemperatureAlarm = 1 << 10, kFanAlarm = 1 << 11;
// Of kPfcAlarms.
inline constexpr uint16_t kAcUnderVoltage = 1 << 0, kAcOverVoltage = 1 << 1, kAcNotOk = 1 << 8,
                          kBulkNotOk = 1 << 9, kInputRelayOff = 1 << 10;
// Of kDcdcAlarms.
inline constexpr uint16_t kOverCurrent = 1 << 2, kDcdcFail = 1 << 8;
// Of kTemperatureAlarms.
inline constexpr uint16_t kOutletAlarm = 1 << 0, kInletAlarm = 1 << 1, kFanFailure = 1 << 8;
// Of kCommunication.
inline constexpr uint16_t kModbusActive = 1 << 8;
// Of kSettings.
inline constexpr uint16_t kWriteEnable = 1 << 0, kLowOutput = 1 << 9, kClearFaults = 1 << 14,
                          kPowerCycle = 1 << 15;
// Of kLedOverride.
inline constexpr uint16_t kLedBits = 1 << 0 | 1 << 5 | 1 << 6;

}  // namespace psu

namespace bbu {

// Voltages are in mV, currents in 10 mA (positive when charging), charges in mAh, temperatures in 0.1 K and
// times to empty in minutes.
enum Register : uint16_t {
  kManufacturer = 0,
  kModel = 8,
  kDate = 16,
  kPartNumber = 24,
  kHardwareRevision = 52,
  kFirmwareRevision = 56,
  kWorkOrder = 60,
  kSerial = 64,
  kStatus = 104,
  kMode = 107,
  kBatteryStatus = 108,
  kCellVoltages = 109,
  kPackTemperatures = 122,
  kRelativeCharge = 126,
  kAbsoluteCharge = 127,
  kVoltage = 128,
  kCurrent = 129,
  kAverageCurrent = 130,
  kRemainingCapacity = 131,
  kFullCapacity = 132,
  kTimeToEmpty = 133,
  kAverageTimeToEmpty = 134,
  kCycles = 135,
  kDesignCapacity = 136,
  kDesignVoltage = 137,
  kHealth = 142,
  kChargingCurrent = 144,
  kChargingVoltage = 145,
  kDischargeCurrent = 146,
  kBusVoltage = 147,
  kInletTemperature = 148,
  kOutletTemperature = 149,
  kChargerTemperature = 150,
  kDischargerTemperature = 151,
  kFan = 152,
  kStatusWord = 153,
  kBoostStatus = 154,
  kTemperatureStatus = 157,
  kLeds = 166,
  kDischarges = 167,
  kChemistry = 186,
  kEndOfReadings = 224,
  kBaudCode = 288,
  kLongestDischarge = 289,  // seconds, or 0 for no limit
  kChargeOverride = 291,    // or 0 for the usual current
  kLedOverride = 292,
  kFanOverride = 293,
  kClock = 302,
  kShelfPower = 310,
  kMainsOk = 311,
  kClearFaults = 313,
  kEnd = 314,
};

// Bits of kStatus.
inline constexpr uint16_t kFanFailure = 1 << 6, kPackUnderVoltage = 1 << 10, kTemperatureFailure = 1 << 13,
                          kChargeNotAllowed = 1 << 14, kDischargeNotAllowed = 1 << 15;
// Of kMode.
inline constexpr uint16_t kModeCharging = 1 << 0, kModeDischarging = 1 << 1;
// Of kBatteryStatus.
inline constexpr uint16_t kFullyDischarged = 1 << 4, kFullyCharged = 1 << 5, kDischarging = 1 << 6,
                          kInitialized = 1 << 7, kCapacityAlarm = 1 << 9, kOverTemperature = 1 << 12;
// Of kStatusWord.
inline constexpr uint16_t kTemperatureFault = 1 << 0, kBoostFault = 1 << 1, kFanFault = 1 << 4;
// Of kBoostStatus, and of kTemperatureStatus.
inline constexpr uint16_t kBoostOverVoltage = 1 << 2, kPackOverTemperature = 1 << 5;
// Of kLeds.
inline constexpr uint16_t kPowerGoodLed = 1 << 0, kLowVoltageLed = 1 << 2, kFaultLed = 1 << 6,
                          kFaultLedBlinks = 1 << 7;

}  // namespace bbu

}  // namespace cnuas::manage::shelf
