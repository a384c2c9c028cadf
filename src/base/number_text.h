#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace cnuas {

// Gives nothing unless all of the text is a number that fits the type. An integer may be given a base.
template <typename Number, typename... Base>
std::optional<Number> number_from(std::string_view text, Base... base) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value, base...);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

// The same, and nothing outside the range, or for a NaN.
template <typename Number, typename... Base>
std::optional<Number> number_within(std::string_view text, Number least, Number most, Base... base) {
  const std::optional<Number> value = number_from<Number>(text, base...);
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

}  // namespace cnuas
