#include "base/record.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace cnuas {
namespace {

std::string_view last_identifier_in(std::string_view text) {
  const auto is_part = [](char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  while (!is_part(text.back())) text.remove_suffix(1);
  std::size_t start = text.size();
  while (is_part(text[start - 1])) --start;
  return text.substr(start);
}

}  // namespace

std::optional<std::string> unless_empty(std::string text) {
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

std::uint8_t index_of_word(std::span<const std::string_view> words, std::string_view word) {
  const auto found = std::ranges::find(words, word);
  CNUAS_CHECK(found != words.end());
  return static_cast<std::uint8_t>(found - words.begin());
}

AnyValue::AnyValue(void* value, void (*destroy)(void*), const std::type_info& type)
    : value_(value, destroy), type_(&type) {}

void* AnyValue::address(const std::type_info& type) const {
  CNUAS_CHECK(type_ != nullptr && *type_ == type);
  return value_.get();
}

void for_each_count(const Shape& shape, const void* record, const VisitCount& visit) {
  for (std::size_t index = 0; index < shape.members.size(); ++index) {
    const auto member =
        std::ranges::find(shape.members, index * sizeof(std::uint64_t), &Shape::Member::offset);
    CNUAS_CHECK(member != shape.members.end() && *member->shape->type == typeid(std::uint64_t));
    visit(member->name, static_cast<const std::uint64_t*>(record)[index]);
  }
}

namespace shapes {

Shape& make(Shape::Kind kind, std::size_t size) { return *new Shape{.kind = kind, .size = size}; }

Shape& with_type(Shape& shape, const std::type_info& type) {
  shape.type = &type;
  return shape;
}

Shape& make_inline(const Shape& record) {
  Shape& shape = make(record.kind, record.size) = record;
  shape.is_inline = true;
  return shape;
}

Shape& make_record(const char* text_that_names_it, std::size_t size) {
  Shape& shape = make(Shape::Kind::kRecord, size);
  shape.name = last_identifier_in(text_that_names_it);
  return shape;
}

void add_member(Shape& record, std::string_view name, std::size_t offset, const Shape& shape) {
  if (shape.is_inline) {
    for (const Shape::Member& inner : shape.members)
      add_member(record, inner.name, offset + inner.offset, *inner.shape);
    return;
  }
  const auto place = std::ranges::lower_bound(record.members, name, {}, &Shape::Member::name);
  CNUAS_CHECK(place == record.members.end() || place->name != name);
  record.members.insert(place, {name, offset, &shape});
}

void add_member(Shape& record, const void* sample, const char* text_that_names_it, const void* member,
                const Shape& shape) {
  std::string_view name = last_identifier_in(text_that_names_it);
  if (name.ends_with('_')) name.remove_suffix(1);
  add_member(record, name, static_cast<const char*>(member) - static_cast<const char*>(sample), shape);
}

}  // namespace shapes
}  // namespace cnuas
