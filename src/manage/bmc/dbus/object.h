// An object that this process publishes. It is announced when made, and withdrawn when destroyed.
#pragma once

#include <tuple>

#include "manage/bmc/dbus/bus.h"

namespace cnuas::manage::dbus {

// A property that clients may write. `accept` sees every write, even of the same value, and may throw Error.
struct Writable {
  std::string interface, property;
  std::function<void(const Value&)> accept = [](const Value&) {};
};

// One whose value is `prefix` followed by one of the choices; `accept` is given the choice.
Writable writable_choice(const std::string& interface, const std::string& property, const std::string& prefix,
                         const Strings& choices, const std::function<void(const std::string&)>& accept = {});

struct Method {
  template <typename Result, typename... Arguments>
  Method(std::string its_interface, std::string its_name, std::function<Result(Arguments...)> body)
      : interface(std::move(its_interface)),
        name(std::move(its_name)),
        arguments((std::string() + ... + Signature<std::decay_t<Arguments>>::text())),
        result(Signature<Result>::text()),
        run([body = std::move(body)]([[maybe_unused]] Message& call, [[maybe_unused]] Message& reply) {
          // Braces keep the order of reading.
          std::tuple<std::decay_t<Arguments>...> given{call.take<std::decay_t<Arguments>>()...};
          if constexpr (std::is_void_v<Result>) {
            std::apply(body, given);
          } else {
            reply.write(std::apply(body, given));
          }
        }) {}

  std::string interface, name, arguments, result;
  std::function<void(Message&, Message&)> run;
};

class Object {
 public:
  Object(Bus& bus, std::string path, Interfaces interfaces, std::vector<Writable> writable = {},
         std::vector<Method> methods = {});
  ~Object();
  Object(const Object&) = delete;

  const std::string& path() const { return path_; }

  template <typename Type>
  const Type& get(const std::string& interface, const std::string& property) const {
    return std::get<Type>(interfaces_.at(interface).at(property));
  }
  // Signals it, if it is a change. The type must be the one that the property has had.
  void set(const std::string& interface, const std::string& property, Value value);

 private:
  struct Registration;
  friend struct Callbacks;

  Bus& bus_;
  std::string path_;
  Interfaces interfaces_;
  std::vector<Writable> writable_;
  std::vector<Method> methods_;
  std::list<Registration> registrations_;
};

}  // namespace cnuas::manage::dbus
