#include "predict/network/units.h"

#include <cmath>

#include "base/number_text.h"

namespace cnuas::predict {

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

}  // namespace cnuas::predict
