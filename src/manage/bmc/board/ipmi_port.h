// A BMC's UDP port on loopback. The board holds it, so that every datagram passes the gate and nobody else
// can bind it while the BMC restarts.
#pragma once

#include <netinet/in.h>

#include "manage/bmc/board/ipmi_gate.h"
#include "os/event_loop.h"
#include "os/loopback.h"

namespace cnuas::manage::bmc {

inline constexpr std::size_t kLongestDatagram = 1472;
using DatagramHandler = std::function<void(const sockaddr_in& client, Bytes datagram)>;

class IpmiPort {
 public:
  IpmiPort(os::EventLoop& loop, DatagramHandler on_request);

  std::uint16_t number() const { return port_.number; }
  void reply(const sockaddr_in& client, Bytes datagram);

 private:
  void take_request();
  void send(const sockaddr_in& client, Bytes datagram) const;

  DatagramHandler on_request_;
  IpmiGate gate_;
  os::LoopbackPort port_ = os::bind_loopback(SOCK_DGRAM);
  os::Watch watch_;
};

}  // namespace cnuas::manage::bmc
