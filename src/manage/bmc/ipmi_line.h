// How IPMI reaches a BMC that runs as host processes. ipmi_sim must have no port of its own, since any user
// could call that and go round the board's gate. It is given one end of a datagram socket pair in its place,
// on which each datagram comes behind the client's sockaddr_in.
#pragma once

namespace cnuas::manage::bmc {

// The descriptor's number, for the library that is preloaded into ipmi_sim.
inline constexpr char kIpmiLineVariable[] = "CNUAS_IPMI_LINE";
inline constexpr char kIpmiLineLibrary[] = "../lib/libcnuas-ipmi-line.so";

}  // namespace cnuas::manage::bmc
