// Whose socket is at the other end of a connection within this machine. Every user can reach loopback, and
// the kernel knows which of them is calling.
#pragma once

#include <netinet/in.h>

namespace cnuas::os {

enum class Owner {
  kUs,  // or root, who could become us
  kAnotherUser,
  kNobody,   // there is no such socket on this machine, or it has been closed
  kUnknown,  // this kernel does not say
};

// Of the socket at `theirs` that talks to `ours`. `protocol` is IPPROTO_TCP or IPPROTO_UDP.
Owner owner_of_socket(int protocol, const sockaddr_in& theirs, const sockaddr_in& ours);
// Of the far end of a TCP connection that we have accepted.
Owner owner_of_caller(int connection);
// Of the TCP listener that would take a call to this address.
Owner owner_of_listener(const sockaddr_in& address);

}  // namespace cnuas::os
