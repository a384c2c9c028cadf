#include "base/scalar.h"

#include <array>

#include "base/json.h"

namespace cnuas {

std::string_view Scalar::type_name() const {
  // In the order of Type.
  constexpr std::array kNames{"null", "boolean", "number", "number", "string", "array", "object"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::string Scalar::as_typed() const { return type == Type::kText ? text : to_json(*this); }

const Scalar* NamedValues::given(std::string_view name) const {
  const auto found = find(name);
  return found == end() || found->second.type == Scalar::Type::kNull ? nullptr : &found->second;
}

std::optional<std::string> NamedValues::text(std::string_view name) const {
  const Scalar* value = given(name);
  return value != nullptr ? std::optional(value->text) : std::nullopt;
}

std::optional<std::int64_t> NamedValues::integer(std::string_view name) const {
  const Scalar* value = given(name);
  return value != nullptr ? std::optional(value->integer) : std::nullopt;
}

std::optional<bool> NamedValues::flag(std::string_view name) const {
  const Scalar* value = given(name);
  return value != nullptr ? std::optional(value->integer != 0) : std::nullopt;
}

}  // namespace cnuas
