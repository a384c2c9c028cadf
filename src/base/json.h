// JSON, to and from records (base/record.h). The parser's headers are slow to compile, and stay in json.cc.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "base/record.h"

namespace cnuas {

enum class JsonLayout { kOneLine, kIndented };

// Members go in the order of their names. Bytes that are not UTF-8, as in some file names, become U+FFFD.
void append_json(std::string& text, const Shape& shape, const void* value, JsonLayout layout);

template <typename Type>
std::string to_json(const Type& value, JsonLayout layout = JsonLayout::kOneLine) {
  std::string text;
  append_json(text, shape_of<Type>(), &value, layout);
  return text;
}

// The text is not JSON at all.
class JsonSyntaxError : public std::runtime_error {
 public:
  JsonSyntaxError(const char* words, std::size_t at) : std::runtime_error(words), byte(at) {}

  std::size_t byte;
};

// Fills a value that is as it was constructed. Members that the shape lacks are ignored. Throws
// JsonSyntaxError, or a Failure that names what is missing or is of another type.
void read_json(std::string_view text, const Shape& shape, void* value);

template <typename Type>
Type from_json(std::string_view text) {
  Type value{};
  read_json(text, shape_of<Type>(), &value);
  return value;
}

// For text from outside, which may hold anything and may nest without end. Gives the members of the object
// that the text is or, with `member`, of the object in that member; nothing if there is no such object.
// Throws JsonSyntaxError.
std::optional<NamedValues> read_named_values(std::string_view text, std::string_view member = "");

// As OpenAPI 3.0 takes it, on one line. Each record's "title" is its struct's name.
std::string json_schema(const Shape& shape);

}  // namespace cnuas
