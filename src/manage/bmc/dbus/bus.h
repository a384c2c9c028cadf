// A connection to the system bus, on the event loop.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "manage/bmc/dbus/message.h"
#include "manage/bmc/dbus/names.h"
#include "os/event_loop.h"

struct sd_bus;

namespace cnuas::manage::dbus {

class Bus {
 public:
  // Losing the bus later makes the loop's run() throw.
  explicit Bus(os::EventLoop& loop);
  ~Bus();

  sd_bus* get() const { return raw_.get(); }
  void own_name(const std::string& name);
  void manage_objects_under(const std::string& path);
  // `rule` is a D-Bus match rule. A signal that the handler cannot read is ignored.
  void listen(const std::string& rule, std::function<void(Message&)> handler);

  // These wait for the reply, and so must not be aimed at this process. They throw Error.
  template <typename Result = void, typename... Arguments>
  Result call(const Address& address, const std::string& method, const Arguments&... arguments) {
    Message request = new_call(address, method);
    (request.write(arguments), ...);
    [[maybe_unused]] Message reply = send_and_wait(request);
    if constexpr (!std::is_void_v<Result>) return reply.take<Result>();
  }
  // With an empty interface, those of all.
  Properties properties(const Address& address);
  void set(const Address& address, const std::string& property, const Value& value);

  // To be called after sending, or after any wait in which messages may have been queued.
  void pump_soon() { pumping_.arm_at_once(); }

 private:
  Message new_call(const Address& address, const std::string& method);
  Message send_and_wait(const Message& request);
  void pump();

  std::shared_ptr<sd_bus> raw_;
  std::list<std::function<void(Message&)>> listeners_;
  Timer pumping_;
  std::optional<os::Watch> watch_;
};

}  // namespace cnuas::manage::dbus
