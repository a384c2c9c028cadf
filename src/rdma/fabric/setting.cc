#include "rdma/fabric/setting.h"

#include <algorithm>

#include "base/number_text.h"
namespace cnuas::rdma {

double parse_number(std::string_view text, double min, double max) {
  if (const auto value = number_within(text, min, max)) return *value;
  throw InputError("give a number from {} to {}", min, max);
}

std::uint32_t parse_integer(std::string_view text, std::uint32_t min, std::uint32_t max) {
  const bool hexadecimal = text.starts_with("0x");
  if (const auto value = number_within(text.substr(hexadecimal ? 2 : 0), min, max, hexadecimal ? 16 : 10))
    return *value;
  throw InputError("give a whole number from {} to {}", min, max);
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
