// D-Bus messages as C++ values, over sd-bus.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

struct sd_bus_message;

namespace cnuas::manage::dbus {

using Strings = std::vector<std::string>;
using Triple = std::array<std::string, 3>;
using Associations = std::vector<Triple>;  // forward name, reverse name, the other object
// Any other type is read as the first alternative.
using Value = std::variant<std::monostate, bool, std::uint32_t, std::uint64_t, double, std::string, Strings,
                           Associations>;
using Properties = std::map<std::string, Value>;
using Interfaces = std::map<std::string, Properties>;

struct Path {
  std::string text;
  friend bool operator<(const Path& left, const Path& right) { return left.text < right.text; }
};

// What a call fails with. A method or a property's writer may throw it too.
class Error : public std::runtime_error {
 public:
  Error(std::string name, const std::string& words) : std::runtime_error(words), name_(std::move(name)) {}
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

// Throws Error if sd-bus's result is negative.
int checked(int result);

template <typename Type>
struct Signature;
template <char Letter>
struct BasicSignature {
  static constexpr char kLetter = Letter;
  static std::string text() { return {Letter}; }
};
// clang-format off
template <> struct Signature<bool> : BasicSignature<'b'> {};
template <> struct Signature<std::int32_t> : BasicSignature<'i'> {};
template <> struct Signature<std::uint32_t> : BasicSignature<'u'> {};
template <> struct Signature<std::uint64_t> : BasicSignature<'t'> {};
template <> struct Signature<double> : BasicSignature<'d'> {};
template <> struct Signature<std::string> : BasicSignature<'s'> {};
template <> struct Signature<Path> : BasicSignature<'o'> {};
template <> struct Signature<Value> : BasicSignature<'v'> {};
template <> struct Signature<void> { static std::string text() { return ""; } };
template <> struct Signature<Triple> { static std::string text() { return "(sss)"; } };
// clang-format on
template <typename Item>
struct Signature<std::vector<Item>> {
  static std::string text() { return "a" + Signature<Item>::text(); }
};
template <typename Key, typename Item>
struct Signature<std::map<Key, Item>> {
  static std::string entry() { return Signature<Key>::text() + Signature<Item>::text(); }
  static std::string text() { return "a{" + entry() + "}"; }
};

std::string signature_of(const Value& value);

class Message {
 public:
  // Takes a reference of its own.
  explicit Message(sd_bus_message* raw);
  sd_bus_message* get() const { return raw_.get(); }
  std::string sender() const;
  std::string path() const;

  template <typename Type>
  Type take() {
    Type value{};
    read(value);
    return value;
  }

  template <typename Number>
  requires std::is_arithmetic_v<Number>
  void write(Number value) {
    const std::conditional_t<std::is_same_v<Number, bool>, int, Number> wide = value;
    write_basic(Signature<Number>::kLetter, &wide);
  }
  void write(const std::string& text) { write_basic('s', text.c_str()); }
  void write(const Path& path) { write_basic('o', path.text.c_str()); }
  void write(const Triple& triple);
  void write(const Value& value);
  template <typename Item>
  void write(const std::vector<Item>& items) {
    open('a', Signature<Item>::text());
    for (const Item& item : items) write(item);
    close();
  }
  template <typename Key, typename Item>
  void write(const std::map<Key, Item>& items) {
    const std::string entry = Signature<std::map<Key, Item>>::entry();
    open('a', "{" + entry + "}");
    for (const auto& [key, item] : items) {
      open('e', entry);
      write(key);
      write(item);
      close();
    }
    close();
  }

  // These two are for what is inside a variant.
  void write_content(const Value& value);
  Value take_content(const std::string& signature);

 private:
  template <typename Number>
  requires std::is_arithmetic_v<Number>
  void read(Number& value) {
    std::conditional_t<std::is_same_v<Number, bool>, int, Number> wide{};
    read_basic(Signature<Number>::kLetter, &wide);
    value = static_cast<Number>(wide);
  }
  void read(std::string& text) { text = read_text('s'); }
  void read(Path& path) { path.text = read_text('o'); }
  void read(Triple& triple);
  void read(Value& value);
  template <typename Item>
  void read(std::vector<Item>& items) {
    for (enter('a'); !at_end();) read(items.emplace_back());
    leave();
  }
  template <typename Key, typename Item>
  void read(std::map<Key, Item>& items) {
    for (enter('a'); !at_end(); leave()) {
      enter('e');
      read(items[take<Key>()]);
    }
    leave();
  }

  void write_basic(char type, const void* value);
  void read_basic(char type, void* value);
  std::string read_text(char type);
  void open(char type, const std::string& contents);
  void close();
  void enter(char type);
  void leave();
  bool at_end();

  std::shared_ptr<sd_bus_message> raw_;
};

// The property if it is there and of that type, and otherwise the fallback.
template <typename Type>
Type value_or(const Properties& properties, const std::string& name, Type fallback) {
  const auto found = properties.find(name);
  const Type* value = found == properties.end() ? nullptr : std::get_if<Type>(&found->second);
  return value != nullptr ? *value : fallback;
}

inline std::string text_of(const Properties& properties, const std::string& name) {
  return value_or<std::string>(properties, name, "");
}

// The properties of all its interfaces together.
Properties flatten(const Interfaces& interfaces);

}  // namespace cnuas::manage::dbus
