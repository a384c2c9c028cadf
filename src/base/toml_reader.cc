#include "base/toml_reader.h"

#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/spelling.h"
#include "base/text_file.h"

namespace cnuas {
namespace {

// Every value carries its path, so the cost of a file would otherwise be its values times its longest key.
constexpr std::size_t kMaxPathBytes = 256;

std::string_view describe(TomlValue::Kind kind) {
  constexpr std::array<std::string_view, 7> kNames = {
      "a table", "a list", "text in quotes", "a whole number", "a number", "true or false", "a date or time"};
  return kNames.at(static_cast<std::size_t>(kind));
}

// The position of the last character of the string that opens at `open`.
std::size_t end_of_string(std::string_view text, std::size_t open) {
  const char mark = text[open];
  const std::string triple(3, mark);
  const std::string_view fence = text.substr(open, text.substr(open).starts_with(triple) ? 3 : 1);
  std::size_t at = open + fence.size();
  while (at < text.size() && !text.substr(at).starts_with(fence))
    at += mark == '"' && text[at] == '\\' ? 2 : 1;
  at += fence.size();
  while (fence.size() == 3 && at < text.size() && text[at] == mark) ++at;
  return at - 1;
}

// toml++ limits the nesting of brackets but not of dotted keys, and recurses over both.
void refuse_deep_keys(std::string_view text, const std::string& file) {
  int dots = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') {
      at = end_of_string(text, at);
    } else if (letter == '#') {
      at = std::min(text.find('\n', at), text.size()) - 1;
    } else if (letter == '\n' || letter == ',' || letter == '=') {
      dots = 0;
    } else if (letter == '.' && ++dots > kMaxTomlDepth) {
      throw InputError("{}:{}: a key is nested deeper than the limit of {}", file,
                       std::count(text.begin(), text.begin() + at, '\n') + 1, kMaxTomlDepth);
    }
  }
}

}  // namespace

class TomlConverter {
 public:
  static TomlValue convert(const toml::node& node, const std::string& file, std::string path, int depth) {
    TomlValue value;
    value.file_ = file;
    value.line_ = std::max<std::uint32_t>(node.source().begin.line, 1);
    if (depth > kMaxTomlDepth)
      value.refuse(fmt::format("is nested deeper than the limit of {}", kMaxTomlDepth));
    if (path.size() > kMaxPathBytes)
      value.refuse(fmt::format("a key is longer than the limit of {} bytes", kMaxPathBytes));
    value.path_ = std::move(path);
    if (const toml::table* table = node.as_table()) {
      const std::string prefix = value.path_.empty() ? "" : value.path_ + ".";
      for (const auto& [key, child] : *table) {
        value.children_.push_back(convert(child, file, prefix + std::string(key.str()), depth + 1));
        value.children_.back().key_ = key.str();
      }
      std::stable_sort(value.children_.begin(), value.children_.end(),
                       [](const TomlValue& a, const TomlValue& b) { return a.line_ < b.line_; });
    } else if (const toml::array* array = node.as_array()) {
      value.kind_ = TomlValue::Kind::kList;
      for (const toml::node& child : *array) {
        value.children_.push_back(
            convert(child, file, fmt::format("{}[{}]", value.path_, value.children_.size()), depth + 1));
      }
    } else {
      convert_scalar(node, value);
    }
    return value;
  }

 private:
  static void convert_scalar(const toml::node& node, TomlValue& value) {
    if (const auto* text = node.as_string()) {
      value.kind_ = TomlValue::Kind::kText;
      value.text_ = text->get();
    } else if (const auto* integer = node.as_integer()) {
      value.kind_ = TomlValue::Kind::kInteger;
      value.integer_ = integer->get();
    } else if (const auto* fraction = node.as_floating_point()) {
      value.kind_ = TomlValue::Kind::kFraction;
      value.fraction_ = fraction->get();
    } else if (const auto* boolean = node.as_boolean()) {
      value.kind_ = TomlValue::Kind::kBoolean;
      value.integer_ = boolean->get() ? 1 : 0;
    } else {
      value.kind_ = TomlValue::Kind::kDateOrTime;
    }
  }
};

std::string TomlValue::place() const { return fmt::format("{}:{}", file_, line_); }

void TomlValue::refuse(std::string_view problem) const {
  throw InputError("{}: {}{}{}", place(), path_, path_.empty() ? "" : ": ", problem);
}

void TomlValue::expect(Kind wanted) const {
  if (kind_ != wanted) refuse(fmt::format("must be {}, not {}", describe(wanted), describe(kind_)));
}

const std::string& TomlValue::text() const {
  expect(Kind::kText);
  return text_;
}

bool TomlValue::boolean() const {
  expect(Kind::kBoolean);
  return integer_ != 0;
}

std::int64_t TomlValue::integer(std::int64_t min, std::int64_t max) const {
  std::int64_t whole = integer_;
  if (kind_ == Kind::kFraction) {
    if (std::trunc(fraction_) != fraction_ || std::abs(fraction_) > 0x1p53)
      refuse(fmt::format("must be a whole number from {} to {}, not {}", min, max, fraction_));
    whole = static_cast<std::int64_t>(fraction_);
  } else {
    expect(Kind::kInteger);
  }
  if (whole < min || whole > max) refuse(fmt::format("must be from {} to {}, not {}", min, max, whole));
  return whole;
}

double TomlValue::number(double min, double max) const {
  if (kind_ != Kind::kInteger) expect(Kind::kFraction);
  const double value = kind_ == Kind::kInteger ? static_cast<double>(integer_) : fraction_;
  if (!(value >= min && value <= max)) refuse(fmt::format("must be from {} to {}, not {}", min, max, value));
  return value;
}

std::size_t TomlValue::choice(const std::vector<std::string_view>& words) const {
  const auto found = std::find(words.begin(), words.end(), text());
  if (found == words.end())
    refuse(fmt::format("{} is not known; {}", quote_word(text_), suggest_spelling(text_, words)));
  return static_cast<std::size_t>(found - words.begin());
}

const std::vector<TomlValue>& TomlValue::list() const {
  if (kind_ == Kind::kTable) refuse(fmt::format("must be a list; for a list of tables write [[{}]]", path_));
  expect(Kind::kList);
  return children_;
}

const std::vector<TomlValue>& TomlValue::members() const {
  expect(Kind::kTable);
  return children_;
}

void TomlValue::allow_keys(const std::vector<std::string_view>& known) const {
  for (const TomlValue& member : members()) {
    if (std::find(known.begin(), known.end(), member.key_) == known.end())
      member.refuse("unknown key; " + suggest_spelling(member.key_, known));
  }
}

const TomlValue* TomlValue::find(std::string_view key) const {
  for (const TomlValue& member : members()) {
    if (member.key_ == key) return &member;
  }
  return nullptr;
}

const TomlValue& TomlValue::at(std::string_view key) const {
  const TomlValue* member = find(key);
  if (member == nullptr) refuse(fmt::format("the key '{}' is missing; add it", key));
  return *member;
}

const TomlValue& TomlValue::table_or_empty(std::string_view key) const {
  static const TomlValue kEmpty;
  const TomlValue* member = find(key);
  if (member == nullptr) return kEmpty;
  member->expect(Kind::kTable);
  return *member;
}

const std::vector<TomlValue>& TomlValue::list_or_empty(std::string_view key) const {
  static const std::vector<TomlValue> kEmpty;
  const TomlValue* member = find(key);
  return member != nullptr ? member->list() : kEmpty;
}

std::string TomlValue::text_or(std::string_view key, std::string_view fallback) const {
  const TomlValue* member = find(key);
  return member != nullptr ? member->text() : std::string(fallback);
}

bool TomlValue::boolean_or(std::string_view key, bool fallback) const {
  const TomlValue* member = find(key);
  return member != nullptr ? member->boolean() : fallback;
}

std::int64_t TomlValue::integer_or(std::string_view key, std::int64_t fallback, std::int64_t min,
                                   std::int64_t max) const {
  const TomlValue* member = find(key);
  return member != nullptr ? member->integer(min, max) : fallback;
}

double TomlValue::number_or(std::string_view key, double fallback, double min, double max) const {
  const TomlValue* member = find(key);
  return member != nullptr ? member->number(min, max) : fallback;
}

std::size_t TomlValue::choice_or(std::string_view key, std::size_t fallback,
                                 const std::vector<std::string_view>& words) const {
  const TomlValue* member = find(key);
  return member != nullptr ? member->choice(words) : fallback;
}

TomlValue parse_toml(std::string_view text, const std::string& file) {
  if (text.size() > kMaxTomlBytes)
    throw InputError("{}: is longer than the limit of {} bytes", file, kMaxTomlBytes);
  refuse_deep_keys(text, file);
  try {
    return TomlConverter::convert(toml::parse(text), file, "", 0);
  } catch (const toml::parse_error& error) {
    const std::string_view cause = error.description();
    const bool in_value =
        cause.starts_with("Error while parsing value") || cause.starts_with("Error while parsing decimal") ||
        cause.starts_with("Error while parsing floating") || cause.starts_with("Error while parsing boolean");
    throw InputError("{}:{}: is not valid TOML: {}{}", file, error.source().begin.line, cause,
                     in_value ? R"(; if the value is text, put it in straight quotes: key = "text")" : "");
  }
}

TomlValue read_toml_file(const std::string& path) {
  return parse_toml(read_text_file(path, kMaxTomlBytes), path);
}

}  // namespace cnuas
