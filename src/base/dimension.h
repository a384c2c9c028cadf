// The one reader and printer of a number with a unit, such as "120 kW". A Dimension is its table of units.
// Those of rates, sizes and times are in base/quantity.h.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/toml_reader.h"

namespace cnuas {

struct Unit {
  std::string name;  // an empty one allows a bare number
  double size;
};

struct Dimension {
  // A unit that people write with two meanings, and which is therefore refused.
  struct Ambiguity {
    std::string name;
    std::string meanings;  // completes "could mean ..."
  };

  std::string_view example;  // completes "write ...": a power such as "120 kW"
  std::vector<Unit> units;   // those that are printed, from the largest to the smallest
  std::vector<Unit> other_spellings;
  std::vector<Ambiguity> ambiguities;

  // Letter case matters, since it tells mW from MW and Gb from GB. Null if there is no such unit.
  const Unit* find(std::string_view name) const;
  // For people: four digits and a unit.
  std::string format(double value) const;

  // Gives a count of `result_unit`, which is a size as in the tables. A bare number is in `bare_unit`, if one
  // is named. Throws an InputError that says what is wrong; the caller adds where.
  double parse(std::string_view text, std::string_view bare_unit = {}, double result_unit = 1) const;
  // Throws in the same way for a value outside the range.
  void check_range(double value, double min, double max) const;
  // Both of those, for a number or a text in a file.
  double read(const TomlValue& value, double min, double max) const;
};

// A number or a text in a file, as it would be written on a command line.
std::string quantity_text(const TomlValue& value);

// Without the spaces at either end, the non-breaking kinds included.
std::string_view trimmed(std::string_view text);

}  // namespace cnuas
