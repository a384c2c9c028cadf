#include "predict/network/units.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <initializer_list>

namespace cnuas::predict {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

std::optional<std::int64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  for (const Unit& unit : units) {
    if (!text.ends_with(unit.name)) continue;
    const auto number = parse_number(text.substr(0, text.size() - unit.name.size()));
    if (number && std::abs(*number * unit.size) < 0x1p62) return std::llround(*number * unit.size);
  }
  return std::nullopt;
}

// `units` go from the largest to the smallest.
std::string format_quantity(double value, std::initializer_list<Unit> units) {
  const Unit* unit = units.begin();
  while (value < unit->size && unit + 1 != units.end()) ++unit;
  const double scaled = value / unit->size;
  return scaled >= 1000 ? fmt::format("{:.0f} {}", scaled, unit->name)
                        : fmt::format("{:.4g} {}", scaled, unit->name);
}

template <typename Number>
std::optional<Number> parse_all(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  const auto number = parse_all<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> parse_whole_number(std::string_view text) {
  if (const auto whole = parse_all<std::int64_t>(text)) return whole;
  const auto number = parse_number(text);
  if (!number || std::trunc(*number) != *number || std::abs(*number) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<BitRate> parse_rate(std::string_view text) {
  if (!text.ends_with("bps") && !text.ends_with("b/s")) return std::nullopt;
  text.remove_suffix(3);
  return parse_quantity(text, {{"T", 1e12}, {"G", 1e9}, {"M", 1e6}, {"K", 1e3}, {"k", 1e3}, {"", 1}});
}

std::optional<Nanos> parse_time(std::string_view text) {
  return parse_quantity(text, {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}});
}

std::string format_time(Nanos time) {
  return format_quantity(static_cast<double>(time), {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}});
}

std::string format_bytes(std::int64_t bytes) {
  return format_quantity(static_cast<double>(bytes),
                         {{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}});
}

std::string format_rate(double bits_per_second) {
  return format_quantity(bits_per_second, {{"Gb/s", 1e9}, {"Mb/s", 1e6}, {"kb/s", 1e3}, {"b/s", 1}});
}

}  // namespace cnuas::predict
