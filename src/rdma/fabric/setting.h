// Settings that users give by name, in a lab file and to a command alike. Each is described and checked once.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::rdma {

enum class SettingKind { kText, kInteger, kNumber, kBoolean };

template <typename Target>
struct Setting {
  std::string_view name;  // "queue_kib"
  std::string_view help;
  SettingKind kind = SettingKind::kText;
  // Takes the value as text, whatever its kind. Throws an InputError that says what to give instead.
  void (*parse)(Target& target, std::string_view text) = nullptr;

  void apply(Target& target, std::string_view text) const {
    try {
      parse(target, text);
    } catch (const InputError& advice) {
      throw InputError("'{}' cannot be {}; {}", name, quote_word(text), advice.what());
    }
  }
};

// For Setting::parse.
double parse_number(std::string_view text, double min, double max);
std::uint32_t parse_integer(std::string_view text, std::uint32_t min, std::uint32_t max);  // also "0x1f"
std::size_t parse_choice(std::string_view text, const std::vector<std::string_view>& words);
bool parse_boolean(std::string_view text);  // true, false, on or off

}  // namespace cnuas::rdma
