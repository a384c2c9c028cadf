#include "os/socket_diag.h"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "os/fd.h"

namespace cnuas::os {
namespace {

// The kernel has its answer ready by the time that send() returns.
std::optional<std::vector<inet_diag_msg>> ask(const inet_diag_req_v2& body, bool for_all) {
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{.nlmsg_len = sizeof question,
              .nlmsg_type = SOCK_DIAG_BY_FAMILY,
              .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | (for_all ? NLM_F_DUMP : 0))},
             body};
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &question, sizeof question, 0) < 0) return std::nullopt;

  std::vector<inet_diag_msg> found;
  std::vector<char> answers(32 << 10);
  for (ssize_t size = 0; (size = recv(kernel.get(), answers.data(), answers.size(), MSG_DONTWAIT)) > 0;) {
    struct {
      nlmsghdr header;
      union {
        inet_diag_msg socket;
        int error;
      };
    } answer{};
    for (ssize_t at = 0; at < size; at += NLMSG_ALIGN(answer.header.nlmsg_len)) {
      std::memcpy(&answer, &answers[at], std::min<std::size_t>(sizeof answer, size - at));
      if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return answer.error == 0 ? std::optional(found) : std::nullopt;
      found.push_back(answer.socket);
      if (!for_all) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<inet_diag_msg> find_socket(int protocol, const inet_diag_sockid& ends) {
  inet_diag_req_v2 question{
      .sdiag_family = AF_INET, .sdiag_protocol = static_cast<std::uint8_t>(protocol), .id = ends};
  std::ranges::fill(question.id.idiag_cookie, INET_DIAG_NOCOOKIE);
  const auto found = ask(question, false);
  return found && !found->empty() ? std::optional(found->front()) : std::nullopt;
}

std::optional<std::vector<inet_diag_msg>> list_sockets(int family, int protocol, unsigned states) {
  return ask({.sdiag_family = static_cast<std::uint8_t>(family),
              .sdiag_protocol = static_cast<std::uint8_t>(protocol),
              .idiag_states = states},
             true);
}

}  // namespace cnuas::os
