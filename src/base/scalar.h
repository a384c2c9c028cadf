// Values whose type is known only when they arrive, such as the arguments of a request.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace cnuas {

// One value of JSON. Of a list or an object it keeps only the type, so that an error can name it.
struct Scalar {
  enum class Type : std::uint8_t { kNull, kBoolean, kInteger, kNumber, kText, kList, kObject };

  Scalar() = default;
  Scalar(std::string value) : type(Type::kText), text(std::move(value)) {}
  Scalar(const char* value) : Scalar(std::string(value)) {}
  Scalar(bool value) : type(Type::kBoolean), integer(value ? 1 : 0) {}
  Scalar(double value) : type(Type::kNumber), number(value) {}
  template <std::integral Integer>
  Scalar(Integer value)
      : type(Type::kInteger), integer(static_cast<std::int64_t>(value)), number(static_cast<double>(value)) {}

  bool is_structured() const { return type >= Type::kList; }
  // As JSON calls it: "string", "array".
  std::string_view type_name() const;
  // As it would be typed: text without its quotes, and anything else as JSON.
  std::string as_typed() const;

  Type type = Type::kNull;
  std::int64_t integer = 0;  // also 0 or 1 for a Boolean
  double number = 0;         // also for an integer
  std::string text;
};

class NamedValues : public std::map<std::string, Scalar, std::less<>> {
 public:
  using map::map;

  // Null unless it was given, and is not JSON's null.
  const Scalar* given(std::string_view name) const;
  // These are for values whose types have been checked.
  std::optional<std::string> text(std::string_view name) const;
  std::optional<std::int64_t> integer(std::string_view name) const;
  std::optional<bool> flag(std::string_view name) const;
};

}  // namespace cnuas
