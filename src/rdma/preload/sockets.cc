// Blades share the host's network stack, and each has an address on its loopback. These calls keep a
// program's sockets to its own blade's address.
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>
#include <optional>

#include "rdma/preload/blade.h"
#include "rdma/preload/interpose.h"

using namespace cnuas::rdma::preload;

namespace {

int option_of(int fd, int level, int name) {
  const KeepErrno keep;
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(fd, level, name, &value, &size);
  return value;
}

// An IPv4 endpoint, in the form that its socket's family takes.
struct Endpoint {
  sa_family_t family = AF_INET;
  in_addr_t address = 0;  // this and the port are in network order
  in_port_t port = 0;

  int pass_to(int (*bind_or_connect)(int, const sockaddr*, socklen_t), int fd) const {
    const sockaddr_in four{.sin_family = AF_INET, .sin_port = port, .sin_addr = {address}};
    if (family == AF_INET) return bind_or_connect(fd, reinterpret_cast<const sockaddr*>(&four), sizeof four);
    sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = port};
    six.sin6_addr.s6_addr32[2] = htonl(0xFFFF);
    six.sin6_addr.s6_addr32[3] = address;
    return bind_or_connect(fd, reinterpret_cast<const sockaddr*>(&six), sizeof six);
  }
};

// On a dual-stack socket, :: and ::1 count as their IPv4 twins.
std::optional<Endpoint> endpoint_of(int fd, const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof(sockaddr_in)) return std::nullopt;
  if (address->sa_family == AF_INET) {
    const auto* four = reinterpret_cast<const sockaddr_in*>(address);
    return Endpoint{AF_INET, four->sin_addr.s_addr, four->sin_port};
  }
  if (address->sa_family != AF_INET6 || size < sizeof(sockaddr_in6)) return std::nullopt;
  if (option_of(fd, IPPROTO_IPV6, IPV6_V6ONLY) != 0) return std::nullopt;
  const auto* six = reinterpret_cast<const sockaddr_in6*>(address);
  const in6_addr* host = &six->sin6_addr;
  if (IN6_IS_ADDR_LOOPBACK(host)) return Endpoint{AF_INET6, htonl(INADDR_LOOPBACK), six->sin6_port};
  if (!IN6_IS_ADDR_UNSPECIFIED(host) && !IN6_IS_ADDR_V4MAPPED(host)) return std::nullopt;
  return Endpoint{AF_INET6, host->s6_addr32[3], six->sin6_port};
}

// Lines read "0: 01002A7F:1F90 00000000:0000 0A ...", and in TCP's table the listeners come first.
bool table_lists(const char* path, const char* local, bool listeners_only) {
  Lines table(path);
  table.next();
  while (const char* line = table.next()) {
    std::array<char, 40> found{};
    unsigned state = 0;
    if (std::sscanf(line, "%*s %39s %*s %x", found.data(), &state) != 2) return false;
    if (listeners_only && state != TCP_LISTEN) return false;
    if (std::strcmp(found.data(), local) == 0) return true;
  }
  return false;
}

// Trying to bind there would be quicker, but could take the port from a server that is just starting.
bool has_server(int type, in_addr_t address, in_port_t port) {
  std::array<char, 40> six{};
  std::snprintf(six.data(), six.size(), "%016X%08X%08X:%04X", 0, htonl(0xFFFF), address, ntohs(port));
  const char* four = &six[24];
  const bool tcp = type == SOCK_STREAM;
  return table_lists(tcp ? "/proc/net/tcp" : "/proc/net/udp", four, tcp) ||
         table_lists(tcp ? "/proc/net/tcp6" : "/proc/net/udp6", six.data(), tcp);
}

void leave_from(int fd, Endpoint source) {
  const KeepErrno keep;
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  if (getsockname(fd, reinterpret_cast<sockaddr*>(&bound), &size) != 0) return;
  const auto current = endpoint_of(fd, reinterpret_cast<sockaddr*>(&bound), size);
  if (!current || current->address != INADDR_ANY || current->port != 0) return;
  const int yes = 1;
  setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &yes, sizeof yes);
  source.pass_to(CNUAS_NEXT(bind), fd);
}

bool in_same_lab(in_addr_t one, in_addr_t other) { return ntohl(one) >> 16 == ntohl(other) >> 16; }

}  // namespace

// Without this the libraries would ask the host's kernel for devices, and not look in sysfs.
CNUAS_INTERPOSE int socket(int family, int type, int protocol) noexcept {
  if (family == AF_NETLINK && protocol == NETLINK_RDMA && blade_root() != nullptr) {
    return to_libc(-EPROTONOSUPPORT);
  }
  return CNUAS_NEXT(socket)(family, type, protocol);
}

CNUAS_INTERPOSE int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
  auto local = endpoint_of(fd, address, size);
  if (!local || local->address != INADDR_ANY || loopback_addresses().empty()) {
    return CNUAS_NEXT(bind)(fd, address, size);
  }
  local->address = loopback_addresses()[0].s_addr;
  return local->pass_to(CNUAS_NEXT(bind), fd);
}

CNUAS_INTERPOSE int connect(int fd, const sockaddr* address, socklen_t size) {
  auto peer = endpoint_of(fd, address, size);
  if (!peer || loopback_addresses().empty()) return CNUAS_NEXT(connect)(fd, address, size);
  const in_addr_t own = loopback_addresses()[0].s_addr;
  if ((peer->address == htonl(INADDR_LOOPBACK) || peer->address == INADDR_ANY) &&
      has_server(option_of(fd, SOL_SOCKET, SO_TYPE), own, peer->port)) {
    peer->address = own;
  }
  if (!in_same_lab(peer->address, own)) return CNUAS_NEXT(connect)(fd, address, size);
  leave_from(fd, {.family = peer->family, .address = own});
  return peer->pass_to(CNUAS_NEXT(connect), fd);
}
