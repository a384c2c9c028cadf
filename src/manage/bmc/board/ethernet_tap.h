// Sits on the cable between an emulated BMC and QEMU's user-mode network, which gives it DHCP and forwards
// its Redfish port.
//
// IPMI is put on the cable here, in the name of that network's gateway: it comes from the board's gate, and
// QEMU drops a machine's UDP replies when it is kept from reaching outside.
#pragma once

#include "manage/bmc/board/ipmi_port.h"
#include "os/stream.h"

namespace cnuas::manage::bmc {

// The address that QEMU's DHCP server gives first, and that our image takes without asking.
inline constexpr char kGuestAddress[] = "10.0.2.15";
inline constexpr char kGuestMac[] = "52:54:00:12:34:56";

class EthernetTap {
 public:
  struct Spec {
    os::Fd machine, network;  // on each, frames come and go behind a 32-bit big-endian length
    std::uint16_t guest_ipmi_port = 0;
    DatagramHandler on_ipmi_reply;
    // Whether a TCP connection from this port number may be opened. Otherwise it is reset.
    std::function<bool(std::uint16_t client_port)> admits;
  };

  EthernetTap(os::EventLoop& loop, Spec spec);
  void send_ipmi(const sockaddr_in& client, Bytes datagram);

 private:
  void from_machine(Bytes frame);
  void from_network(Bytes frame);

  Spec spec_;
  os::Stream machine_, network_;
};

}  // namespace cnuas::manage::bmc
