#include "os/loopback.h"

#include <netinet/in.h>

namespace cnuas::os {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

LoopbackPort bind_loopback(int type) {
  constexpr char kDoing[] = "take a port on 127.0.0.1";
  Fd bound(checked(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), kDoing));
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  checked(bind(bound.get(), reinterpret_cast<sockaddr*>(&address), size), kDoing);
  checked(getsockname(bound.get(), reinterpret_cast<sockaddr*>(&address), &size), kDoing);
  return {std::move(bound), ntohs(address.sin_port)};
}

LoopbackPort reserve_loopback(int type) {
  LoopbackPort port = bind_loopback(type);
  const int yes = 1;
  setsockopt(port.socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  // Connected to itself, it matches nobody else's datagrams.
  const sockaddr_in self = loopback(port.number);
  if (type == SOCK_DGRAM) {
    checked(connect(port.socket.get(), reinterpret_cast<const sockaddr*>(&self), sizeof self), "keep a port");
  }
  return port;
}

}  // namespace cnuas::os
