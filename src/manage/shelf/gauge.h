// What a sensor measures, over what range, and where its alarms are.
#pragma once

#include <limits>

namespace cnuas::manage {

// No reading, or no threshold, as on OpenBMC's D-Bus.
inline constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

enum class Unit { kWatts, kVolts, kAmperes, kCelsius, kRpm, kPercent };

struct Thresholds {
  double low = kNoValue;
  double high = kNoValue;
};

struct Gauge {
  Unit unit;
  double min;
  double max;
  Thresholds warning;
  Thresholds critical;
};

}  // namespace cnuas::manage
