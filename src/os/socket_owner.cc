#include "os/socket_owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/fd.h"

namespace cnuas::os {
namespace {

struct Question {
  nlmsghdr header;
  inet_diag_req_v2 body;
};

// The attributes that follow are cut off.
struct Answer {
  nlmsghdr header;
  union {
    inet_diag_msg found;
    int error;
  };
};

// See sock_diag(7). The kernel has answered by the time that send() returns.
bool ask(const Question& question, Answer& answer) {
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  return send(kernel.get(), &question, sizeof question, 0) > 0 &&
         recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0;
}

Question question_about(int protocol) {
  return {{.nlmsg_len = sizeof(Question), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
          {.sdiag_family = AF_INET,
           .sdiag_protocol = static_cast<std::uint8_t>(protocol),
           .id = {.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
}

// A kernel that lacks the protocol's module also says that there is no such socket. It refuses to list them.
bool kernel_knows(int protocol) {
  Question list_none = question_about(protocol);
  list_none.header.nlmsg_flags |= NLM_F_DUMP;
  Answer answer{};
  return ask(list_none, answer) && answer.header.nlmsg_type == NLMSG_DONE && answer.error == 0;
}

}  // namespace

Owner owner_of_socket(int protocol, const sockaddr_in& theirs, const sockaddr_in& ours) {
  // For UDP, Linux takes the ends as those of a datagram that the socket would receive.
  const sockaddr_in& source = protocol == IPPROTO_UDP ? ours : theirs;
  const sockaddr_in& destination = protocol == IPPROTO_UDP ? theirs : ours;
  Question question = question_about(protocol);
  inet_diag_sockid& id = question.body.id;
  id.idiag_sport = source.sin_port;
  id.idiag_src[0] = source.sin_addr.s_addr;
  id.idiag_dport = destination.sin_port;
  id.idiag_dst[0] = destination.sin_addr.s_addr;
  Answer answer{};
  if (!ask(question, answer) || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return kernel_knows(protocol) ? Owner::kNobody : Owner::kUnknown;

  const inet_diag_msg& found = answer.found;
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
