#include "manage/bmc/dbus/object.h"

#include <systemd/sd-bus.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace cnuas::manage::dbus {
namespace {

bool same(const Value& left, const Value& right) {
  const auto is_nan = [](const Value& value) {
    return std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
  };
  return left == right || (is_nan(left) && is_nan(right));
}

// No exception may cross sd-bus.
int guarded(sd_bus_error* fault, const std::function<void()>& body) {
  try {
    body();
    return 1;
  } catch (const Error& error) {
    return sd_bus_error_set(fault, error.name().c_str(), error.what());
  } catch (const std::exception& error) {
    return sd_bus_error_set(fault, SD_BUS_ERROR_FAILED, error.what());
  }
}

// What sd-bus's signals take: pointers to the names, and a null.
std::vector<char*> names_of(const Interfaces& interfaces) {
  std::vector<char*> names;
  for (const auto& [name, properties] : interfaces) names.push_back(const_cast<char*>(name.c_str()));
  names.push_back(nullptr);
  return names;
}

}  // namespace

struct Object::Registration {
  std::list<std::string> signatures;
  std::vector<sd_bus_vtable> table;
  std::shared_ptr<sd_bus_slot> slot;
};

struct Callbacks {
  static const Writable* find_writable(const Object& object, std::string_view interface,
                                       std::string_view name) {
    const auto found = std::ranges::find_if(object.writable_, [&](const Writable& writable) {
      return writable.interface == interface && writable.property == name;
    });
    return found == object.writable_.end() ? nullptr : &*found;
  }

  static int get(sd_bus*, const char*, const char* interface, const char* property, sd_bus_message* reply,
                 void* self, sd_bus_error* fault) {
    return guarded(fault, [&] {
      Message(reply).write_content(static_cast<Object*>(self)->interfaces_.at(interface).at(property));
    });
  }

  static int set(sd_bus*, const char*, const char* interface, const char* property, sd_bus_message* given,
                 void* self, sd_bus_error* fault) {
    Object& object = *static_cast<Object*>(self);
    return guarded(fault, [&] {
      Value value = Message(given).take_content(signature_of(object.interfaces_.at(interface).at(property)));
      find_writable(object, interface, property)->accept(value);
      object.set(interface, property, std::move(value));
    });
  }

  static int call(sd_bus_message* raw, void* self, sd_bus_error* fault) {
    return guarded(fault, [&] {
      sd_bus_message* made = nullptr;
      checked(sd_bus_message_new_method_return(raw, &made));
      Message call(raw), reply(made);
      sd_bus_message_unref(made);
      for (const Method& method : static_cast<Object*>(self)->methods_) {
        if (sd_bus_message_is_method_call(raw, method.interface.c_str(), method.name.c_str()) > 0) {
          method.run(call, reply);
        }
      }
      checked(sd_bus_send(nullptr, reply.get(), nullptr));
    });
  }
};

Writable writable_choice(const std::string& interface, const std::string& property, const std::string& prefix,
                         const Strings& choices, const std::function<void(const std::string&)>& accept) {
  return {interface, property, [=](const Value& value) {
            const auto& text = std::get<std::string>(value);
            const std::string choice = last_part(text);
            if (text != prefix + choice || std::ranges::count(choices, choice) == 0) {
              throw Error(kInvalidArgument, fmt::format("{} cannot be {}", property, text));
            }
            if (accept) accept(choice);
          }};
}

// Who may write is settled by who may connect to the bus, hence UNPRIVILEGED.
Object::Object(Bus& bus, std::string path, Interfaces interfaces, std::vector<Writable> writable,
               std::vector<Method> methods)
    : bus_(bus),
      path_(std::move(path)),
      interfaces_(std::move(interfaces)),
      writable_(std::move(writable)),
      methods_(std::move(methods)) {
  for (const Method& method : methods_) interfaces_[method.interface];
  for (const auto& [interface, properties] : interfaces_) {
    Registration& registration = registrations_.emplace_back();
    std::vector<sd_bus_vtable>& table = registration.table;
    // sd-bus wants the unused bytes of its unions to be zero.
    const auto add = [&](std::uint8_t type, std::uint64_t flags) -> auto& {
      table.resize(table.size() + 1);
      std::memset(&table.back(), 0, sizeof(sd_bus_vtable));
      table.back().type = type;
      table.back().flags = flags & ((1ULL << 56) - 1);
      return table.back().x;
    };
    table.push_back(SD_BUS_VTABLE_START(0));
    for (const auto& [name, value] : properties) {
      const bool writes = Callbacks::find_writable(*this, interface, name) != nullptr;
      add(writes ? _SD_BUS_VTABLE_WRITABLE_PROPERTY : _SD_BUS_VTABLE_PROPERTY,
          SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE | (writes ? std::uint64_t{SD_BUS_VTABLE_UNPRIVILEGED} : 0))
          .property = {name.c_str(), registration.signatures.emplace_back(signature_of(value)).c_str(),
                       Callbacks::get, writes ? Callbacks::set : nullptr};
    }
    for (const Method& method : methods_) {
      if (method.interface != interface) continue;
      add(_SD_BUS_VTABLE_METHOD, SD_BUS_VTABLE_UNPRIVILEGED).method = {
          method.name.c_str(), method.arguments.c_str(), method.result.c_str(), Callbacks::call, 0, ""};
    }
    add(_SD_BUS_VTABLE_END, 0);
    sd_bus_slot* slot = nullptr;
    checked(sd_bus_add_object_vtable(bus.get(), &slot, path_.c_str(), interface.c_str(), table.data(), this));
    registration.slot.reset(slot, sd_bus_slot_unref);
  }
  checked(sd_bus_emit_interfaces_added_strv(bus.get(), path_.c_str(), names_of(interfaces_).data()));
  bus.pump_soon();
}

Object::~Object() {
  sd_bus_emit_interfaces_removed_strv(bus_.get(), path_.c_str(), names_of(interfaces_).data());
  bus_.pump_soon();
}

void Object::set(const std::string& interface, const std::string& property, Value value) {
  Value& held = interfaces_.at(interface).at(property);
  CNUAS_CHECK(held.index() == value.index());
  if (same(held, value)) return;
  held = std::move(value);
  checked(sd_bus_emit_properties_changed(bus_.get(), path_.c_str(), interface.c_str(), property.c_str(),
                                         nullptr));
  bus_.pump_soon();
}

}  // namespace cnuas::manage::dbus
