#include "predict/formats/quantity.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "base/spelling.h"

namespace cnuas::predict {

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\u00A0", "\u202F"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

const Unit* Dimension::find(std::string_view name) const {
  for (const std::vector<Unit>* list : {&units, &other_spellings}) {
    for (const Unit& unit : *list) {
      if (unit.name == name) return &unit;
    }
  }
  return nullptr;
}

std::string Dimension::format(double value) const {
  auto unit = units.begin();
  while (std::abs(value) < unit->size && unit + 1 != units.end()) ++unit;
  const double scaled = value / unit->size;
  return std::abs(scaled) >= 1000 ? fmt::format("{:.0f} {}", scaled, unit->name)
                                  : fmt::format("{:.4g} {}", scaled, unit->name);
}

double Dimension::read(const TomlValue& value, double min, double max) const {
  double number = 0;
  std::string_view unit_name;
  if (value.kind() == TomlValue::Kind::kInteger || value.kind() == TomlValue::Kind::kFraction) {
    number = value.number(-HUGE_VAL, HUGE_VAL);
  } else {
    const std::string_view text = trimmed(value.text());
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    unit_name = trimmed({end, text.end()});
    if (error != std::errc() || !std::isfinite(number) || unit_name.starts_with(','))
      value.refuse(fmt::format("{} is not a number and a unit; write {}", quote_word(text), example));
  }
  const Unit* unit = find(unit_name);
  // Nothing is nothing in every unit.
  if (unit == nullptr && !(unit_name.empty() && number == 0)) {
    if (unit_name.empty()) value.refuse(fmt::format("{} has no unit; write {}", number, example));
    std::string known;
    for (const Unit& each : units) known += fmt::format("{}{}", known.empty() ? "" : ", ", each.name);
    value.refuse(fmt::format("the unit {} is wrong here; write {}, in one of {}", quote_word(unit_name),
                             example, known));
  }
  if (unit != nullptr) number *= unit->size;
  if (min > 0 && number <= 0) value.refuse(fmt::format("must be above zero; write {}", example));
  if (number < min || number > max)
    value.refuse(fmt::format("must be from {} to {}, not {}", format(min), format(max), format(number)));
  return number;
}

std::string read_name(const TomlValue& value) {
  if (trimmed(value.text()).empty()) value.refuse("is empty; give a name");
  if (value.text().size() > kMaxNameBytes)
    value.refuse(fmt::format("is longer than the limit of {} bytes", kMaxNameBytes));
  return value.text();
}

void check_version(const TomlValue& file) {
  const TomlValue* version = file.find("version");
  if (version == nullptr) file.refuse("the key 'version' is missing; begin the file with version = 1");
  if (version->integer(1, INT32_MAX) != 1) version->refuse("this release reads version 1; use a later one");
}

}  // namespace cnuas::predict
