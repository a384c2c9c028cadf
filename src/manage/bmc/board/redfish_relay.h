// An emulated BMC's Redfish port. It asks the kernel who each caller is, and passes those that it admits on
// to a port of QEMU's.
//
// Every user can reach that port too, and the BMC knows a caller there only by its port number. So each of
// our calls comes from a number that nobody else can have on any address, and the tap lets only those
// through.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "os/event_loop.h"
#include "os/loopback.h"
#include "os/socket_owner.h"

namespace cnuas::manage::bmc {

class RedfishRelay {
 public:
  // `port` is from os::reserve_loopback().
  RedfishRelay(os::EventLoop& loop, const os::LoopbackPort& port, std::function<bool(os::Owner)> admits);

  // Callers wait until this is known.
  void relay_to(std::uint16_t qemu_port);
  // QEMU has taken a call from that port number. False if the call is not ours.
  bool confirm(std::uint16_t source_port);

 private:
  struct Call {
    os::Fd caller, qemu, source_port;
    // Until then nothing is sent, since QEMU may have ended and somebody else have taken its port.
    bool is_confirmed = false;
    std::array<std::optional<os::Watch>, 2> watches;
  };

  void accept_one();
  void open_call(os::Fd caller);
  void serve(std::uint16_t source_port);

  os::EventLoop& loop_;
  std::function<bool(os::Owner)> admits_;
  os::Fd listener_;
  std::uint16_t qemu_port_ = 0;
  std::optional<os::Watch> arrivals_;
  std::map<std::uint16_t, Call> calls_;  // by the number of their source port
};

}  // namespace cnuas::manage::bmc
