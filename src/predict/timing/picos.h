// The limits of the timing models' virtual clock.
#pragma once

#include <cmath>
#include <optional>

#include "base/quantity.h"

namespace cnuas::predict::timing {

// 104 days, a little under what 63 bits hold.
inline constexpr Picos kMaxPicos{9'000'000'000'000'000'000};
inline constexpr char kOverflow[] = "overflows the picosecond clock, which ends at 104 days";

// To the nearest picosecond; nothing if that overflows.
inline std::optional<Picos> to_picos(double picoseconds) {
  if (!(std::abs(picoseconds) <= static_cast<double>(kMaxPicos.count()))) return std::nullopt;
  return Picos(std::llround(picoseconds));
}

inline Picos read_time(const TomlValue& value, bool may_be_negative = false) {
  const double picoseconds = time_units().read(value, -HUGE_VAL, HUGE_VAL);
  if (picoseconds < 0 && !may_be_negative) value.refuse("must not be negative");
  const std::optional<Picos> time = to_picos(picoseconds);
  if (!time) value.refuse(kOverflow);
  return *time;
}

}  // namespace cnuas::predict::timing
