#include "manage/bmc/dbus/message.h"

#include <systemd/sd-bus.h>

#include <cstring>

namespace cnuas::manage::dbus {
namespace {

template <typename Type>
constexpr bool kIsNothing = std::is_same_v<Type, std::monostate>;

template <std::size_t Index = 1>
Value take_alternative(Message& message, const std::string& signature) {
  if constexpr (Index == std::variant_size_v<Value>) {
    checked(sd_bus_message_skip(message.get(), signature.c_str()));
    return {};
  } else {
    using Type = std::variant_alternative_t<Index, Value>;
    if (Signature<Type>::text() == signature) return message.take<Type>();
    return take_alternative<Index + 1>(message, signature);
  }
}

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

int checked(int result) {
  if (result < 0) throw Error(SD_BUS_ERROR_FAILED, std::string("D-Bus: ") + std::strerror(-result));
  return result;
}

std::string signature_of(const Value& value) {
  return std::visit(
      []<typename Type>(const Type&) {
        return Signature<std::conditional_t<kIsNothing<Type>, void, Type>>::text();
      },
      value);
}

Properties flatten(const Interfaces& interfaces) {
  Properties all;
  for (const auto& [interface, properties] : interfaces) all.insert(properties.begin(), properties.end());
  return all;
}

Message::Message(sd_bus_message* raw) : raw_(sd_bus_message_ref(raw), sd_bus_message_unref) {}

std::string Message::sender() const { return text_or_empty(sd_bus_message_get_sender(get())); }
std::string Message::path() const { return text_or_empty(sd_bus_message_get_path(get())); }

void Message::write(const Triple& triple) {
  open('r', "sss");
  for (const std::string& text : triple) write(text);
  close();
}

void Message::write(const Value& value) {
  open('v', signature_of(value));
  write_content(value);
  close();
}

void Message::write_content(const Value& value) {
  std::visit(
      [this]<typename Type>(const Type& content) {
        if constexpr (!kIsNothing<Type>) write(content);
      },
      value);
}

Value Message::take_content(const std::string& signature) { return take_alternative(*this, signature); }

void Message::read(Triple& triple) {
  enter('r');
  for (std::string& text : triple) read(text);
  leave();
}

void Message::read(Value& value) {
  const char* contents = nullptr;
  checked(sd_bus_message_peek_type(get(), nullptr, &contents));
  const std::string signature = text_or_empty(contents);
  enter('v');
  value = take_content(signature);
  leave();
}

void Message::write_basic(char type, const void* value) {
  checked(sd_bus_message_append_basic(get(), type, value));
}

void Message::read_basic(char type, void* value) {
  if (checked(sd_bus_message_read_basic(get(), type, value)) == 0) checked(-ENXIO);
}

std::string Message::read_text(char type) {
  const char* text = nullptr;
  read_basic(type, static_cast<void*>(&text));
  return text;
}

void Message::open(char type, const std::string& contents) {
  checked(sd_bus_message_open_container(get(), type, contents.c_str()));
}
void Message::close() { checked(sd_bus_message_close_container(get())); }
void Message::enter(char type) { checked(sd_bus_message_enter_container(get(), type, nullptr)); }
void Message::leave() { checked(sd_bus_message_exit_container(get())); }
bool Message::at_end() { return checked(sd_bus_message_at_end(get(), 0)) > 0; }

}  // namespace cnuas::manage::dbus
