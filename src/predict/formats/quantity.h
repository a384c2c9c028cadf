// Numbers with units, as users write them in TOML ("120 kW") and as reports print them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/toml_reader.h"

namespace cnuas::predict {

struct Unit {
  std::string_view name;  // an empty one allows a bare number
  double size;
};

struct Dimension {
  std::string_view example;  // completes "write ...": a power such as "120 kW"
  std::vector<Unit> units;   // those that are printed, from the largest to the smallest
  std::vector<Unit> other_spellings;

  // Letter case matters, since it tells mW from MW and Gb from GB. Null if there is no such unit.
  const Unit* find(std::string_view name) const;
  // For people: four digits and a unit.
  std::string format(double value) const;
  // Refuses another unit, and a value outside the range.
  double read(const TomlValue& value, double min, double max) const;
};

// Without the spaces at either end, the non-breaking kinds included.
std::string_view trimmed(std::string_view text);

inline constexpr std::size_t kMaxNameBytes = 200;
// A name that a user gave: text that is neither empty nor very long.
std::string read_name(const TomlValue& value);
// Refuses a file without `version = 1`.
void check_version(const TomlValue& file);

}  // namespace cnuas::predict
