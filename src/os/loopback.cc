#include "os/loopback.h"

#include <netinet/in.h>

namespace cnuas::os {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void allow_sharing(const Fd& socket) {
  const int yes = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

}  // namespace

LoopbackPort bind_loopback(int type, std::uint16_t reserved) {
  constexpr char kDoing[] = "take a port on 127.0.0.1";
  Fd bound(checked(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), kDoing));
  if (reserved != 0) allow_sharing(bound);
  sockaddr_in address = loopback(reserved);
  socklen_t size = sizeof address;
  checked(bind(bound.get(), reinterpret_cast<sockaddr*>(&address), size), kDoing);
  checked(getsockname(bound.get(), reinterpret_cast<sockaddr*>(&address), &size), kDoing);
  return {std::move(bound), ntohs(address.sin_port)};
}

LoopbackPort reserve_loopback(int type) {
  LoopbackPort port = bind_loopback(type);
  allow_sharing(port.socket);
  // Connected to itself, it matches nobody else's datagrams.
  const sockaddr_in self = loopback(port.number);
  if (type == SOCK_DGRAM) {
    checked(connect(port.socket.get(), reinterpret_cast<const sockaddr*>(&self), sizeof self), "keep a port");
  }
  return port;
}

}  // namespace cnuas::os
