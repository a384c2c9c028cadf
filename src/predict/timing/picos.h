// Virtual time. It is an integer, so that adding it up gives the same trace on every machine.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "predict/formats/quantity.h"

namespace cnuas::predict::timing {

using Picos = std::int64_t;

// 104 days, a little under what 63 bits hold.
inline constexpr Picos kMaxPicos = 9'000'000'000'000'000'000;
inline constexpr char kOverflow[] = "overflows the picosecond clock, which ends at 104 days";

inline const Dimension kTime{
    R"(a time such as "250 ns")",
    {{"s", 1e12}, {"ms", 1e9}, {"us", 1e6}, {"ns", 1e3}, {"ps", 1}},
    {{"\u00B5s", 1e6}, {"\u03BCs", 1e6}, {"usec", 1e6}, {"min", 60e12}, {"h", 3600e12}}};

// To the nearest picosecond; nothing if that overflows.
inline std::optional<Picos> to_picos(double picoseconds) {
  if (!(std::abs(picoseconds) <= static_cast<double>(kMaxPicos))) return std::nullopt;
  return std::llround(picoseconds);
}

inline Picos read_time(const TomlValue& value, bool may_be_negative = false) {
  const double picoseconds = kTime.read(value, -HUGE_VAL, HUGE_VAL);
  if (picoseconds < 0 && !may_be_negative) value.refuse("must not be negative");
  const std::optional<Picos> time = to_picos(picoseconds);
  if (!time) value.refuse(kOverflow);
  return *time;
}

inline std::string format_picos(Picos time) { return kTime.format(static_cast<double>(time)); }

}  // namespace cnuas::predict::timing
