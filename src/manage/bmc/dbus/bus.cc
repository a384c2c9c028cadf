#include "manage/bmc/dbus/bus.h"

#include <fmt/core.h>
#include <systemd/sd-bus.h>

namespace cnuas::manage::dbus {
namespace {

constexpr std::uint64_t kPatienceMicroseconds = 10'000'000;

int hear(sd_bus_message* raw, void* listener, sd_bus_error*) {
  try {
    Message signal(raw);
    (*static_cast<std::function<void(Message&)>*>(listener))(signal);
  } catch (const std::exception& error) {
    fmt::print(stderr, "a signal was ignored: {}\n", error.what());
  }
  return 0;
}

}  // namespace

Bus::Bus(os::EventLoop& loop) : pumping_(loop.scheduler(), [this] { pump(); }) {
  sd_bus* raw = nullptr;
  checked(sd_bus_open_system(&raw));
  raw_.reset(raw, sd_bus_close_unref);
  watch_.emplace(loop, checked(sd_bus_get_fd(raw)), EPOLLIN, [this](std::uint32_t) { pump(); });
  pump_soon();
}

Bus::~Bus() = default;

void Bus::pump() {
  while (checked(sd_bus_process(get(), nullptr)) > 0) continue;
  // poll()'s bits and epoll's are the same.
  if (watch_) watch_->set_events(EPOLLIN | static_cast<std::uint32_t>(checked(sd_bus_get_events(get()))));
}

void Bus::own_name(const std::string& name) {
  checked(sd_bus_request_name(get(), name.c_str(), 0));
  pump_soon();
}

void Bus::manage_objects_under(const std::string& path) {
  checked(sd_bus_add_object_manager(get(), nullptr, path.c_str()));
}

void Bus::listen(const std::string& rule, std::function<void(Message&)> handler) {
  checked(sd_bus_add_match(get(), nullptr, rule.c_str(), hear, &listeners_.emplace_back(std::move(handler))));
  pump_soon();
}

Properties Bus::properties(const Address& address) {
  return call<Properties>({address.service, address.path, kProperties}, "GetAll", address.interface);
}

void Bus::set(const Address& address, const std::string& property, const Value& value) {
  call({address.service, address.path, kProperties}, "Set", address.interface, property, value);
}

Message Bus::new_call(const Address& address, const std::string& method) {
  sd_bus_message* raw = nullptr;
  checked(sd_bus_message_new_method_call(get(), &raw, address.service.c_str(), address.path.c_str(),
                                         address.interface.c_str(), method.c_str()));
  Message call(raw);
  sd_bus_message_unref(raw);
  return call;
}

Message Bus::send_and_wait(const Message& request) {
  sd_bus_error fault{};
  sd_bus_message* raw = nullptr;
  const int result = sd_bus_call(get(), request.get(), kPatienceMicroseconds, &fault, &raw);
  pump_soon();
  if (sd_bus_error_is_set(&fault) != 0) {
    const std::string name = fault.name, words = fault.message != nullptr ? fault.message : fault.name;
    sd_bus_error_free(&fault);
    throw Error(name, words);
  }
  checked(result);
  Message reply(raw);
  sd_bus_message_unref(raw);
  return reply;
}

}  // namespace cnuas::manage::dbus
