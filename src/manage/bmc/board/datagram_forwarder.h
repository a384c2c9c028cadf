// Forwards a UDP port on loopback to an emulated machine, as Ethernet frames.
//
// QEMU's user-mode network forwards ports too, but when it is kept from reaching outside, it drops the
// machine's UDP replies. So this sits on the same hub, and speaks as that network's gateway.
#pragma once

#include "os/loopback.h"
#include "os/stream.h"

namespace cnuas::manage::bmc {

// The address that QEMU's DHCP server gives first, and that our image takes without asking.
inline constexpr char kGuestAddress[] = "10.0.2.15";
inline constexpr char kGuestMac[] = "52:54:00:12:34:56";

class DatagramForwarder {
 public:
  // On `hub`, frames come and go behind a 32-bit big-endian length. `port` has been reserved.
  DatagramForwarder(os::EventLoop& loop, os::Fd hub, std::uint16_t port, std::uint16_t guest_port);

 private:
  void to_guest();
  std::size_t from_guest(Bytes waiting);

  std::uint16_t guest_port_;
  os::Fd socket_;
  os::Watch watch_;
  os::Stream hub_;
  std::map<std::uint16_t, std::uint32_t> clients_;  // addresses by port, in network order
};

}  // namespace cnuas::manage::bmc
