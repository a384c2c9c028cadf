// Settings that users give by name, in a lab file and to a command alike. Each is described and checked once.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/parameter.h"
#include "base/spelling.h"

namespace cnuas::rdma {

template <typename Target>
struct Setting : Parameter {
  // Takes the value as text, whatever its kind. Throws an InputError that says what to give instead.
  using Parse = void (*)(Target& target, std::string_view text);

  // The key is as in a lab file: "queue_kib".
  Setting(const char* own_key, const char* own_help, Kind own_kind, Parse own_parse)
      : Parameter{option_for_key(own_key), own_help, own_kind}, parse(own_parse) {}

  void apply(Target& target, std::string_view text) const {
    try {
      parse(target, text);
    } catch (const InputError& advice) {
      throw InputError("'{}' cannot be {}; {}", key(), quote_word(text), advice.what());
    }
  }

  Parse parse;
};

// For Setting::parse.
double parse_number(std::string_view text, double min, double max);
std::uint32_t parse_integer(std::string_view text, std::uint32_t min, std::uint32_t max);  // also "0x1f"
std::size_t parse_choice(std::string_view text, const std::vector<std::string_view>& words);
bool parse_boolean(std::string_view text);  // true, false, on or off

}  // namespace cnuas::rdma
