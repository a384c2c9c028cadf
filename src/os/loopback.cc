#include "os/loopback.h"

namespace cnuas::os {

sockaddr_in loopback_address(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

LoopbackPort bind_loopback(int type) {
  constexpr char kDoing[] = "take a port on 127.0.0.1";
  Fd bound(checked(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), kDoing));
  sockaddr_in address = loopback_address(0);
  socklen_t size = sizeof address;
  checked(bind(bound.get(), reinterpret_cast<sockaddr*>(&address), size), kDoing);
  checked(getsockname(bound.get(), reinterpret_cast<sockaddr*>(&address), &size), kDoing);
  return {std::move(bound), ntohs(address.sin_port)};
}

LoopbackPort reserve_loopback() {
  LoopbackPort port = bind_loopback(SOCK_STREAM);
  const int yes = 1;
  checked(setsockopt(port.socket.get(), SOL_SOCKET, SO_REUSEPORT, &yes, sizeof yes), "keep a port");
  return port;
}

}  // namespace cnuas::os
