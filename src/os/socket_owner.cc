#include "os/socket_owner.h"

#include <sys/socket.h>
#include <unistd.h>

#include "os/socket_diag.h"

namespace cnuas::os {

Owner owner_of_socket(int protocol, const sockaddr_in& theirs, const sockaddr_in& ours) {
  // For UDP, Linux takes the ends as those of a datagram that the socket would receive.
  const sockaddr_in& source = protocol == IPPROTO_UDP ? ours : theirs;
  const sockaddr_in& destination = protocol == IPPROTO_UDP ? theirs : ours;
  const std::optional<inet_diag_msg> answer =
      find_socket(protocol, {.idiag_sport = source.sin_port,
                             .idiag_dport = destination.sin_port,
                             .idiag_src = {source.sin_addr.s_addr},
                             .idiag_dst = {destination.sin_addr.s_addr}});
  // A kernel that lacks the protocol's module also says that there is no such socket, but refuses to list
  // them.
  if (!answer) return list_sockets(AF_INET, protocol, 0) ? Owner::kNobody : Owner::kUnknown;

  const inet_diag_msg& found = *answer;
  // Where a connection has gone, the kernel offers a listener on the same port in its place.
  if (protocol == IPPROTO_TCP && found.id.idiag_dport != ours.sin_port) return Owner::kNobody;
  // A closed socket lingers without an inode, and is shown as root's.
  if (found.idiag_inode == 0 && found.idiag_uid == 0) return Owner::kNobody;
  return found.idiag_uid == geteuid() || found.idiag_uid == 0 ? Owner::kUs : Owner::kAnotherUser;
}

Owner owner_of_caller(int connection) {
  sockaddr_in theirs{}, ours{};
  socklen_t size = sizeof theirs;
  if (getpeername(connection, reinterpret_cast<sockaddr*>(&theirs), &size) != 0 ||
      getsockname(connection, reinterpret_cast<sockaddr*>(&ours), &size) != 0)
    return Owner::kNobody;
  return owner_of_socket(IPPROTO_TCP, theirs, ours);
}

Owner owner_of_listener(const sockaddr_in& address) { return owner_of_socket(IPPROTO_TCP, address, {}); }

}  // namespace cnuas::os
