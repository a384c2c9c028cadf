#include <charconv>

#include "base/error.h"
#include "cli/kit/command.h"

namespace cnuas::cli {
namespace {

template <typename Number>
std::optional<Number> parse(const std::string& name, const std::optional<std::string>& text, const char* kind,
                            Number min, Number max) {
  if (!text) return std::nullopt;
  Number value{};
  const char* end = text->data() + text->size();
  const auto result = std::from_chars(text->data(), end, value);
  // Where the range is only the type's, it would pass for the option's own.
  if (result.ptr != end && max >= static_cast<Number>(UINT32_MAX))
    throw InputError("{} is '{}'; give {}, with no unit", name, *text, kind);
  if (result.ec != std::errc{} || result.ptr != end || !(value >= min && value <= max)) {
    throw InputError("{} is '{}'; give {} from {} to {}", name, *text, kind, min, max);
  }
  return value;
}

}  // namespace

const std::vector<std::string>& Arguments::list(const std::string& name) const {
  const auto found = values_.find(name);
  CNUAS_CHECK(found != values_.end());
  return found->second;
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return list(name).back();
}

std::optional<std::int64_t> Arguments::integer(const std::string& name, std::int64_t min,
                                               std::int64_t max) const {
  return parse(name, text(name), "a whole number", min, max);
}

std::optional<double> Arguments::number(const std::string& name, double min, double max) const {
  return parse(name, text(name), "a number", min, max);
}

}  // namespace cnuas::cli
