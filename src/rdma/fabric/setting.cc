#include "rdma/fabric/setting.h"

#include <algorithm>
#include <charconv>

namespace cnuas::rdma {

double parse_number(std::string_view text, double min, double max) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !(value >= min && value <= max))
    throw InputError("give a number from {} to {}", min, max);
  return value;
}

std::uint32_t parse_integer(std::string_view text, std::uint32_t min, std::uint32_t max) {
  const bool hexadecimal = text.starts_with("0x");
  std::uint32_t value = 0;
  const auto [end, error] =
      std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), value, hexadecimal ? 16 : 10);
  if (error != std::errc{} || end != text.end() || value < min || value > max)
    throw InputError("give a whole number from {} to {}", min, max);
  return value;
}

std::size_t parse_choice(std::string_view text, const std::vector<std::string_view>& words) {
  const auto found = std::ranges::find(words, text);
  if (found == words.end()) throw InputError("{}", suggest_spelling(text, words));
  return found - words.begin();
}

bool parse_boolean(std::string_view text) {
  return parse_choice(text, {"off", "on", "false", "true"}) % 2 != 0;
}

}  // namespace cnuas::rdma
