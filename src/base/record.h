// Records: plain structs that are also JSON. A struct's members are written once, in the struct, and its
// JSON, its schema and its TypeScript type all follow from them (base/json.h).
//
// A member is a bool, an integer, a double, a std::string, a Scalar, another record, Counters, one of the
// types below, a std::vector, std::array or std::optional of any of those, or a std::map from std::string to
// one. An empty std::optional is null. A member whose name is a keyword ends in '_', which its JSON name
// leaves out.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "base/counters.h"
#include "base/members.h"
#include "base/scalar.h"

namespace cnuas {

// A member that JSON leaves out while it is empty.
template <typename Type>
struct Omittable : std::optional<Type> {
  using std::optional<Type>::optional;
};

// For a member that is null in place of an empty text.
std::optional<std::string> unless_empty(std::string text);

// A record whose members stand among those of the record that holds it.
template <typename Record>
struct Inline : Record {};

std::uint8_t index_of_word(std::span<const std::string_view> words, std::string_view word);

// One word of a fixed list. It is made from the word, or from an enumerator with the word's index.
template <const auto& kWords>
struct OneOf {
  OneOf() = default;
  OneOf(const char* word) : index(index_of_word(kWords, word)) {}
  template <typename Enum>
  OneOf(Enum value) requires std::is_enum_v<Enum> : index(static_cast<std::uint8_t>(value)) {}

  std::string_view word() const { return kWords[index]; }
  bool operator==(const OneOf&) const = default;

  std::uint8_t index = 0;
};

// A type, described at run time. Only this is made for each type, and what walks it is compiled once.
struct Shape {
  enum class Kind {
    kBoolean,
    kSigned,
    kUnsigned,
    kNumber,
    kText,
    kWord,
    kScalar,
    kOptional,
    kList,
    kMap,
    kRecord
  };
  struct Member {
    std::string_view name;
    std::size_t offset = 0;
    const Shape* shape = nullptr;
  };
  using VisitEntry = std::function<void(const std::string& key, const void* item)>;

  Kind kind = Kind::kRecord;
  std::size_t size = 0;
  const std::type_info* type = nullptr;
  std::span<const std::string_view> words;  // of a kWord

  // Of a kRecord.
  std::string_view name;        // the struct's
  std::vector<Member> members;  // in the order of their names
  bool is_inline = false;

  // Of a kOptional, kList or kMap. The items of the first two lie side by side.
  const Shape* item = nullptr;
  bool is_omitted_if_empty = false;
  std::size_t length = 0;  // of a list that always has the same, and has no add_item
  std::pair<const void*, std::size_t> (*items)(const void* container) = nullptr;
  void (*for_each_entry)(const void* map, const VisitEntry& visit) = nullptr;
  void* (*add_item)(void* container, const std::string& key) = nullptr;
};

template <typename Type>
const Shape& shape_of();

// A value whose type its holder need not know.
class AnyValue {
 public:
  AnyValue() = default;
  template <typename Type>
  static AnyValue of(Type value) {
    return {new Type(std::move(value)), [](void* owned) { delete static_cast<Type*>(owned); }, typeid(Type)};
  }

  explicit operator bool() const { return value_ != nullptr; }
  // The value must be of that type.
  void* address(const std::type_info& type) const;
  template <typename Type>
  Type& as() const {
    return *static_cast<Type*>(address(typeid(Type)));
  }

 private:
  AnyValue(void* value, void (*destroy)(void*), const std::type_info& type);

  std::shared_ptr<void> value_;
  const std::type_info* type_ = nullptr;
};

namespace shapes {

// Each lives until the process ends, since another thread may be walking it then.
Shape& make(Shape::Kind kind, std::size_t size);
Shape& with_type(Shape& shape, const std::type_info& type);
Shape& make_inline(const Shape& record);
Shape& make_record(const char* text_that_names_it, std::size_t size);
void add_member(Shape& record, std::string_view name, std::size_t offset, const Shape& shape);
void add_member(Shape& record, const void* sample, const char* text_that_names_it, const void* member,
                const Shape& shape);

template <typename Record, typename... Each>
Shape& of_record(const members::List<Each...>&) {
  Shape& shape = make_record(members::text_that_names<Record>(), sizeof(Record));
  (add_member(shape, &members::kSample<Record>, members::text_that_names<Each(members::kOf<Record>)>(),
              Each(members::kOf<Record>).address,
              shape_of<std::remove_cvref_t<decltype(*std::declval<Each>().address)>>()),
   ...);
  return shape;
}

template <typename Type>
Shape& of(const Type*) {
  using enum Shape::Kind;
  if constexpr (std::is_same_v<Type, bool>) {
    return make(kBoolean, sizeof(Type));
  } else if constexpr (std::is_integral_v<Type>) {
    return make(std::is_signed_v<Type> ? kSigned : kUnsigned, sizeof(Type));
  } else if constexpr (std::is_same_v<Type, double>) {
    return make(kNumber, sizeof(Type));
  } else if constexpr (std::is_same_v<Type, std::string>) {
    return make(kText, sizeof(Type));
  } else if constexpr (std::is_same_v<Type, Scalar>) {
    return make(kScalar, sizeof(Type));
  } else {
    static_assert(std::is_aggregate_v<Type>, "a record is a plain struct; see the top of this file");
    return of_record<Type>(members::kOf<Type>);
  }
}

template <const auto& kWords>
Shape& of(const OneOf<kWords>*) {
  Shape& shape = make(Shape::Kind::kWord, sizeof(OneOf<kWords>));
  shape.words = kWords;
  return shape;
}

template <typename Record>
Shape& of(const Inline<Record>*) {
  return make_inline(shape_of<Record>());
}

template <typename Counter>
Shape& of(const Counters<Counter>*) {
  Shape& shape = make_record(members::text_that_names<Counter>(), sizeof(Counters<Counter>));
  for (const CounterRow<Counter>& row : kCounterTable<Counter>) {
    add_member(shape, row.name, static_cast<std::size_t>(row.counter) * sizeof(std::uint64_t),
               shape_of<std::uint64_t>());
  }
  return shape;
}

template <typename Item>
Shape& of(const std::optional<Item>*) {
  Shape& shape = make(Shape::Kind::kOptional, sizeof(std::optional<Item>));
  shape.item = &shape_of<Item>();
  shape.items = [](const void* container) -> std::pair<const void*, std::size_t> {
    const auto& optional = *static_cast<const std::optional<Item>*>(container);
    return {optional ? &*optional : nullptr, optional ? 1 : 0};
  };
  shape.add_item = [](void* container, const std::string&) -> void* {
    return &static_cast<std::optional<Item>*>(container)->emplace();
  };
  return shape;
}

template <typename Item>
Shape& of(const Omittable<Item>* omittable) {
  Shape& shape = of(static_cast<const std::optional<Item>*>(omittable));
  shape.is_omitted_if_empty = true;
  return shape;
}

template <typename Item>
Shape& of(const std::vector<Item>*) {
  Shape& shape = make(Shape::Kind::kList, sizeof(std::vector<Item>));
  shape.item = &shape_of<Item>();
  shape.items = [](const void* container) -> std::pair<const void*, std::size_t> {
    const auto& list = *static_cast<const std::vector<Item>*>(container);
    return {list.data(), list.size()};
  };
  shape.add_item = [](void* container, const std::string&) -> void* {
    return &static_cast<std::vector<Item>*>(container)->emplace_back();
  };
  return shape;
}

template <typename Item, std::size_t kLength>
Shape& of(const std::array<Item, kLength>*) {
  Shape& shape = make(Shape::Kind::kList, sizeof(std::array<Item, kLength>));
  shape.item = &shape_of<Item>();
  shape.length = kLength;
  shape.items = [](const void* array) { return std::pair{array, kLength}; };
  return shape;
}

template <typename Item, typename Order>
Shape& of(const std::map<std::string, Item, Order>*) {
  using Map = std::map<std::string, Item, Order>;
  Shape& shape = make(Shape::Kind::kMap, sizeof(Map));
  shape.item = &shape_of<Item>();
  shape.for_each_entry = [](const void* map, const Shape::VisitEntry& visit) {
    for (const auto& [key, item] : *static_cast<const Map*>(map)) visit(key, &item);
  };
  shape.add_item = [](void* map, const std::string& key) -> void* { return &(*static_cast<Map*>(map))[key]; };
  return shape;
}

inline Shape& of(const NamedValues* values) { return of(static_cast<const NamedValues::map*>(values)); }

}  // namespace shapes

template <typename Type>
const Shape& shape_of() {
  static const Shape& shape = shapes::with_type(shapes::of(static_cast<const Type*>(nullptr)), typeid(Type));
  return shape;
}

// For a record whose members are all std::uint64_t. They are visited in the order of their declaration.
using VisitCount = std::function<void(std::string_view name, std::uint64_t value)>;
void for_each_count(const Shape& shape, const void* record, const VisitCount& visit);

template <typename Record>
void for_each_count(const Record& record, const VisitCount& visit) {
  for_each_count(shape_of<Record>(), &record, visit);
}

}  // namespace cnuas
