#include "predict/network/units.h"

#include <cmath>

#include "base/number_text.h"
#include "predict/formats/quantity.h"

namespace cnuas::predict {
namespace {

const Dimension kNanos{"", {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}}};
const Dimension kBytes{"", {{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}}};
const Dimension kBitRate{"", {{"Gb/s", 1e9}, {"Mb/s", 1e6}, {"kb/s", 1e3}, {"b/s", 1}}};

std::optional<std::int64_t> parse_quantity(std::string_view text, const std::vector<Unit>& units) {
  for (const Unit& unit : units) {
    if (!text.ends_with(unit.name)) continue;
    const auto number = parse_number(text.substr(0, text.size() - unit.name.size()));
    if (number && std::abs(*number * unit.size) < 0x1p62) return std::llround(*number * unit.size);
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  const auto number = number_from<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> parse_whole_number(std::string_view text) {
  if (const auto whole = number_from<std::int64_t>(text)) return whole;
  const auto number = parse_number(text);
  if (!number || std::trunc(*number) != *number || std::abs(*number) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<BitRate> parse_rate(std::string_view text) {
  if (!text.ends_with("bps") && !text.ends_with("b/s")) return std::nullopt;
  text.remove_suffix(3);
  return parse_quantity(text, {{"T", 1e12}, {"G", 1e9}, {"M", 1e6}, {"K", 1e3}, {"k", 1e3}, {"", 1}});
}

std::optional<Nanos> parse_time(std::string_view text) { return parse_quantity(text, kNanos.units); }

const Dimension& nanos_units() { return kNanos; }
std::string format_time(Nanos time) { return kNanos.format(static_cast<double>(time)); }
std::string format_bytes(std::int64_t bytes) { return kBytes.format(static_cast<double>(bytes)); }
std::string format_rate(double bits_per_second) { return kBitRate.format(bits_per_second); }

}  // namespace cnuas::predict
