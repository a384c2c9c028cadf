#include "base/dimension.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas {
namespace {

constexpr std::array<std::string_view, 6> kSpaces = {" ", "\t", "\r", "\n", "\u00A0", "\u202F"};
constexpr std::string_view kDigits = "0123456789";

// A space may stand before a unit, within it, or between thousands. Any other is kept, and so refused.
std::string without_spaces(std::string_view text) {
  std::string kept;
  for (text = trimmed(text); !text.empty();) {
    const std::string_view rest = trimmed(text);
    const std::size_t digits = std::min(rest.find_first_not_of(kDigits), rest.size());
    if (rest.size() != text.size() && digits != 0 && digits != 3) kept += ' ';
    const std::size_t taken = std::max<std::size_t>(digits, 1);
    kept += rest.substr(0, taken);
    text = rest.substr(taken);
  }
  return kept;
}

[[noreturn]] void refuse_unit(const Dimension& dimension, std::string_view name) {
  const auto ambiguity = std::ranges::find(dimension.ambiguities, name, &Dimension::Ambiguity::name);
  if (ambiguity != dimension.ambiguities.end()) {
    throw InputError("the unit {} is wrong here, since it could mean {}; write {}", quote_word(name),
                     ambiguity->meanings, dimension.example);
  }
  std::string known;
  for (const Unit& unit : dimension.units) known += fmt::format("{}{}", known.empty() ? "" : ", ", unit.name);
  throw InputError("the unit {} is wrong here; write {}, in one of {}", quote_word(name), dimension.example,
                   known);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

const Unit* Dimension::find(std::string_view name) const {
  for (const std::vector<Unit>* list : {&units, &other_spellings}) {
    const auto found = std::ranges::find(*list, name, &Unit::name);
    if (found != list->end()) return &*found;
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

double Dimension::parse(std::string_view text, std::string_view bare_unit, double result_unit) const {
  const std::string joined = without_spaces(text);
  double number = 0;
  const auto [end, error] = std::from_chars(joined.data(), joined.data() + joined.size(), number);
  std::string_view name = std::string_view(joined).substr(end - joined.data());
  if (name.starts_with(',')) {
    throw InputError(
        "{} is not a number and a unit, since a comma could mark decimals or thousands; write {}",
        quote_word(text), example);
  }
  if (error != std::errc() || !std::isfinite(number) || name.find_first_of(kDigits) != std::string_view::npos)
    throw InputError("{} is not a number and a unit; write {}", quote_word(text), example);
  if (name.empty()) name = bare_unit;
  if (const Unit* unit = find(name)) return number * (unit->size / result_unit);
  if (!name.empty()) refuse_unit(*this, name);
  if (number == 0) return 0;  // nothing is nothing in every unit
  throw InputError("{} has no unit; write {}", number, example);
}

void Dimension::check_range(double value, double min, double max) const {
  if (min > 0 && value <= 0) throw InputError("must be above zero; write {}", example);
  if (value < min || value > max)
    throw InputError("must be from {} to {}, not {}", format(min), format(max), format(value));
}

double Dimension::read(const TomlValue& value, double min, double max) const {
  const std::string text = quantity_text(value);
  try {
    const double number = parse(text);
    check_range(number, min, max);
    return number;
  } catch (const InputError& problem) {
    value.refuse(problem.what());
  }
}

std::string quantity_text(const TomlValue& value) {
  const bool is_number =
      value.kind() == TomlValue::Kind::kInteger || value.kind() == TomlValue::Kind::kFraction;
  return is_number ? fmt::format("{}", value.number(-HUGE_VAL, HUGE_VAL)) : value.text();
}

}  // namespace cnuas
