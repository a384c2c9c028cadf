#include "base/json.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace cnuas {
namespace {

using nlohmann::json;
using Kind = Shape::Kind;

template <typename Type>
const Type& as(const void* value) {
  return *static_cast<const Type*>(value);
}

const void* at_offset(const void* base, std::size_t offset) {
  return static_cast<const char*>(base) + offset;
}

template <typename Wide>
Wide load_integer(const void* value, std::size_t size) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, value, size);  // we run on little-endian machines only
  const std::size_t spare = 64 - 8 * size;
  return static_cast<Wide>(bits << spare) >> spare;
}

class Writer {
 public:
  Writer(std::string& text, JsonLayout layout) : text_(text), indents_(layout == JsonLayout::kIndented) {}

  void write(const Shape& shape, const void* value) {
    switch (shape.kind) {
      case Kind::kBoolean: text_ += as<bool>(value) ? "true" : "false"; return;
      case Kind::kSigned: return write_integer(load_integer<std::int64_t>(value, shape.size));
      case Kind::kUnsigned: return write_integer(load_integer<std::uint64_t>(value, shape.size));
      case Kind::kNumber: return write_through_library(as<double>(value));
      case Kind::kText: return write_text(as<std::string>(value));
      case Kind::kWord: return write_text(shape.words[as<std::uint8_t>(value)]);
      case Kind::kScalar: return write_scalar(as<Scalar>(value));
      case Kind::kOptional: return write_optional(shape, value);
      case Kind::kList: return write_list(shape, value);
      case Kind::kMap: return write_map(shape, value);
      case Kind::kRecord: return write_record(shape, value);
    }
  }

 private:
  template <typename Integer>
  void write_integer(Integer value) {
    std::array<char, 24> digits;
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }

  void write_through_library(const json& value) {
    text_ += value.dump(-1, ' ', false, json::error_handler_t::replace);
  }

  void write_text(std::string_view text) {
    const auto is_plain = [](char letter) {
      return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    if (!std::all_of(text.begin(), text.end(), is_plain)) return write_through_library(text);
    text_ += '"';
    text_ += text;
    text_ += '"';
  }

  void write_scalar(const Scalar& scalar) {
    switch (scalar.type) {
      case Scalar::Type::kBoolean: text_ += scalar.integer != 0 ? "true" : "false"; return;
      case Scalar::Type::kInteger: return write_integer(scalar.integer);
      case Scalar::Type::kNumber: return write_through_library(scalar.number);
      case Scalar::Type::kText: return write_text(scalar.text);
      default: text_ += "null";
    }
  }

  void write_optional(const Shape& shape, const void* value) {
    if (const auto [item, count] = shape.items(value); count != 0) return write(*shape.item, item);
    text_ += "null";
  }

  void write_list(const Shape& shape, const void* value) {
    const auto [first, count] = shape.items(value);
    open('[');
    for (std::size_t index = 0; index < count; ++index) {
      begin_item();
      write(*shape.item, at_offset(first, index * shape.item->size));
    }
    close(']');
  }

  void write_map(const Shape& shape, const void* value) {
    open('{');
    shape.for_each_entry(
        value, [&](const std::string& key, const void* item) { write_member(key, *shape.item, item); });
    close('}');
  }

  void write_record(const Shape& shape, const void* value) {
    open('{');
    for (const Shape::Member& member : shape.members) {
      const void* held = at_offset(value, member.offset);
      if (!member.shape->is_omitted_if_empty || member.shape->items(held).second != 0)
        write_member(member.name, *member.shape, held);
    }
    close('}');
  }

  void write_member(std::string_view name, const Shape& shape, const void* value) {
    begin_item();
    write_text(name);
    text_ += ':';
    if (indents_) text_ += ' ';
    write(shape, value);
  }

  void open(char bracket) {
    text_ += bracket;
    ++depth_;
    is_empty_ = true;
  }

  void begin_item() {
    if (!std::exchange(is_empty_, false)) text_ += ',';
    break_line();
  }

  void close(char bracket) {
    --depth_;
    if (!std::exchange(is_empty_, false)) break_line();
    text_ += bracket;
  }

  void break_line() {
    if (indents_) text_.append(1, '\n').append(2 * depth_, ' ');
  }

  std::string& text_;
  bool indents_;
  std::size_t depth_ = 0;
  bool is_empty_ = false;  // the innermost open list or object
};

json parse(std::string_view text) {
  try {
    return json::parse(text.data(), text.data() + text.size());
  } catch (const json::parse_error& error) {
    throw JsonSyntaxError(error.what(), error.byte);
  } catch (const json::out_of_range& error) {  // a number too large for a double
    throw JsonSyntaxError(error.what(), 0);
  }
}

Scalar scalar_of(const json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_unsigned()) return std::min<std::uint64_t>(value.get<std::uint64_t>(), INT64_MAX);
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get_ref<const std::string&>();
  Scalar other;
  if (!value.is_null()) other.type = value.is_array() ? Scalar::Type::kList : Scalar::Type::kObject;
  return other;
}

bool fits(const json& given, const Shape& shape) {
  switch (shape.kind) {
    case Kind::kBoolean: return given.is_boolean();
    case Kind::kSigned: return given.is_number_integer();
    case Kind::kUnsigned: return given.is_number_unsigned();
    case Kind::kNumber: return given.is_number();
    case Kind::kText: return given.is_string();
    case Kind::kWord:
      return given.is_string() && std::ranges::count(shape.words, given.get_ref<const std::string&>()) != 0;
    case Kind::kList: return given.is_array() && (shape.length == 0 || given.size() == shape.length);
    case Kind::kMap:
    case Kind::kRecord: return given.is_object();
    case Kind::kScalar:
    case Kind::kOptional: break;
  }
  return true;
}

// It goes no deeper than the shape does, however the JSON nests.
void read(const json& given, std::string_view name, const Shape& shape, void* value) {
  static const std::string kNoKey;
  if (!fits(given, shape)) throw Failure("'{}' has a value of the wrong type ({})", name, given.type_name());
  switch (shape.kind) {
    case Kind::kBoolean: *static_cast<bool*>(value) = given.get<bool>(); return;
    case Kind::kSigned:
    case Kind::kUnsigned: {
      const auto bits = given.get<std::uint64_t>();
      std::memcpy(value, &bits, shape.size);
      return;
    }
    case Kind::kNumber: *static_cast<double*>(value) = given.get<double>(); return;
    case Kind::kText: *static_cast<std::string*>(value) = given.get_ref<const std::string&>(); return;
    case Kind::kWord:
      *static_cast<std::uint8_t*>(value) = index_of_word(shape.words, given.get_ref<const std::string&>());
      return;
    case Kind::kScalar: *static_cast<Scalar*>(value) = scalar_of(given); return;
    case Kind::kOptional:
      if (!given.is_null()) read(given, name, *shape.item, shape.add_item(value, kNoKey));
      return;
    case Kind::kList:
      for (std::size_t index = 0; index < given.size(); ++index) {
        void* item = shape.length == 0 ? shape.add_item(value, kNoKey)
                                       : static_cast<char*>(value) + index * shape.item->size;
        read(given[index], name, *shape.item, item);
      }
      return;
    case Kind::kMap:
      for (const auto& [key, item] : given.get_ref<const json::object_t&>())
        read(item, name, *shape.item, shape.add_item(value, key));
      return;
    case Kind::kRecord:
      for (const Shape::Member& member : shape.members) {
        const auto& object = given.get_ref<const json::object_t&>();
        if (const auto found = object.find(member.name); found != object.end()) {
          read(found->second, member.name, *member.shape, static_cast<char*>(value) + member.offset);
        } else if (!member.shape->is_omitted_if_empty) {
          throw Failure("'{}' is missing", member.name);
        }
      }
  }
}

}  // namespace

void append_json(std::string& text, const Shape& shape, const void* value, JsonLayout layout) {
  Writer(text, layout).write(shape, value);
}

void read_json(std::string_view text, const Shape& shape, void* value) {
  read(parse(text), "the text", shape, value);
}

// Nothing here is copied, because copying recurses.
std::optional<NamedValues> read_named_values(std::string_view text, std::string_view member) {
  const json whole = parse(text);
  const auto* object = whole.get_ptr<const json::object_t*>();
  if (object != nullptr && !member.empty()) {
    const auto found = object->find(member);
    object = found != object->end() ? found->second.get_ptr<const json::object_t*>() : nullptr;
  }
  if (object == nullptr) return std::nullopt;
  NamedValues values;
  for (const auto& [name, value] : *object) values.emplace_hint(values.end(), name, scalar_of(value));
  return values;
}

}  // namespace cnuas
