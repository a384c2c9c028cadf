// Rates, sizes and times as users write them. Every place that takes one reads it here, so that "400G",
// "400 Gb/s" and "50GB/s" mean the same in all of them. docs/units.md lists the spellings.
#pragma once

#include <string>
#include <string_view>

#include "base/dimension.h"
#include "base/units.h"

namespace cnuas {

// For what is kept as a fraction. Their sizes are in bits a second, bytes and picoseconds.
const Dimension& rate_units();
const Dimension& size_units();
const Dimension& time_units();

// What one place takes. Quantity is BitRate, ByteSize or Duration.
template <typename Quantity>
struct Accepted {
  Quantity min;
  Quantity max;
  std::string_view bare_unit;  // of a number without one, such as "ms" for --delay-ms; empty to refuse that

  // Rounds to the type's resolution. Throws an InputError that says what is wrong; the caller adds where.
  Quantity parse(std::string_view text) const;
  // The same, with a message that starts with `place`.
  Quantity parse(std::string_view text, std::string_view place) const;
  // A number or a text in a file.
  Quantity read(const TomlValue& value) const;
  Quantity read_or(const TomlValue& table, std::string_view key, Quantity fallback) const;
};

// For people: three or four digits and a unit.
std::string format_rate(BitRate rate);
std::string format_time(Duration time);
std::string format_time(Picos time);
std::string format_size(ByteSize size);        // in 1,024s, as memory is counted
std::string format_bytes(std::int64_t bytes);  // in thousands, as traffic is counted
const Dimension& nanosecond_units();           // the units of format_time(Duration), for a chart's axis

}  // namespace cnuas
