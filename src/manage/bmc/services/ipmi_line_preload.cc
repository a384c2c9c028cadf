// Preloaded into ipmi_sim, to put the board's line in the place of its UDP socket (manage/bmc/ipmi_line.h).
// Without this it fails to start, because the board holds the port.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "manage/bmc/ipmi_line.h"

namespace {

int lan_socket = -1;

}  // namespace

// libc's declarations have reserved names for the parameters.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

extern "C" int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
  const char* line = std::getenv(cnuas::manage::bmc::kIpmiLineVariable);
  if (line == nullptr || address->sa_family != AF_INET)
    return static_cast<int>(syscall(SYS_bind, fd, address, size));
  lan_socket = dup2(static_cast<int>(std::strtol(line, nullptr, 10)), fd);
  return lan_socket < 0 ? -1 : 0;
}

extern "C" ssize_t recvfrom(int fd, void* buffer, size_t room, int flags, sockaddr* from,
                            socklen_t* from_size) {
  if (fd != lan_socket) return syscall(SYS_recvfrom, fd, buffer, room, flags, from, from_size);
  sockaddr_in client{};
  std::array<iovec, 2> parts{{{&client, sizeof client}, {buffer, room}}};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const ssize_t size = recvmsg(fd, &message, flags);
  if (size < 0) return size;
  std::memcpy(from, &client, std::min<std::size_t>(*from_size, sizeof client));
  *from_size = sizeof client;
  return size - static_cast<ssize_t>(sizeof client);
}

extern "C" ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  if (fd != lan_socket) return syscall(SYS_sendmsg, fd, message, flags);
  std::array<iovec, 8> parts{{{message->msg_name, sizeof(sockaddr_in)}}};
  if (message->msg_iovlen >= parts.size()) {
    errno = EMSGSIZE;
    return -1;
  }
  std::copy_n(message->msg_iov, message->msg_iovlen, parts.begin() + 1);
  const msghdr framed{.msg_iov = parts.data(), .msg_iovlen = message->msg_iovlen + 1};
  const ssize_t size = syscall(SYS_sendmsg, fd, &framed, flags);
  return size < 0 ? size : size - static_cast<ssize_t>(sizeof(sockaddr_in));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
