#include "manage/bmc/board/redfish_relay.h"

#include <netinet/tcp.h>
#include <poll.h>

#include <cerrno>
#include <system_error>

namespace cnuas::manage::bmc {
namespace {

constexpr std::size_t kMostCalls = 256;
constexpr char kDoing[] = "open a socket for Redfish";

void turn_on(const os::Fd& socket, int level, int option) {
  const int yes = 1;
  os::checked(setsockopt(socket.get(), level, option, &yes, sizeof yes), kDoing);
}

// Linux lets only sockets of one user share a port in this way.
os::Fd bind_shared(const sockaddr_in& address) {
  os::Fd bound(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), kDoing));
  turn_on(bound, SOL_SOCKET, SO_REUSEPORT);
  turn_on(bound, IPPROTO_TCP, TCP_NODELAY);
  os::checked(bind(bound.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), kDoing);
  return bound;
}

os::LoopbackPort reserve_on_every_address() {
  os::Fd bound(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), kDoing));
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t size = sizeof address;
  os::checked(bind(bound.get(), reinterpret_cast<sockaddr*>(&address), size), kDoing);
  os::checked(getsockname(bound.get(), reinterpret_cast<sockaddr*>(&address), &size), kDoing);
  turn_on(bound, SOL_SOCKET, SO_REUSEPORT);
  return {std::move(bound), ntohs(address.sin_port)};
}

enum class Flow { kOpen, kEnded, kBroken };

// Bytes stay in the socket that they came to until the other has taken them, which holds their sender back.
Flow pass_on(const os::Fd& from, const os::Fd& to) {
  std::array<char, 16 << 10> bytes;
  while (true) {
    ssize_t size = recv(from.get(), bytes.data(), bytes.size(), MSG_PEEK);
    if (size == 0) {
      shutdown(to.get(), SHUT_WR);
      return Flow::kEnded;
    }
    if (size > 0) size = send(to.get(), bytes.data(), size, MSG_NOSIGNAL);
    if (size < 0) return errno == EAGAIN ? Flow::kOpen : Flow::kBroken;
    recv(from.get(), bytes.data(), size, 0);
  }
}

bool has_hung_up(const os::Fd& socket) {
  pollfd state{.fd = socket.get(), .events = POLLRDHUP};
  return poll(&state, 1, 0) == 1;
}

}  // namespace

RedfishRelay::RedfishRelay(os::EventLoop& loop, const os::LoopbackPort& port,
                           std::function<bool(os::Owner)> admits)
    : loop_(loop), admits_(std::move(admits)), listener_(bind_shared(os::loopback_address(port.number))) {
  os::checked(listen(listener_.get(), SOMAXCONN), kDoing);
}

void RedfishRelay::relay_to(std::uint16_t qemu_port) {
  qemu_port_ = qemu_port;
  arrivals_.emplace(loop_, listener_.get(), EPOLLIN, [this](std::uint32_t) { accept_one(); });
}

void RedfishRelay::accept_one() {
  os::Fd caller(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!caller || calls_.size() >= kMostCalls || !admits_(os::owner_of_caller(caller.get()))) return;
  try {
    open_call(std::move(caller));
  } catch (const std::system_error&) {
    return;  // Ports or descriptors have run out. The caller is hung up on, and the lab goes on.
  }
}

void RedfishRelay::open_call(os::Fd caller) {
  os::LoopbackPort source = reserve_on_every_address();
  os::Fd qemu = bind_shared(os::loopback_address(source.number));
  const sockaddr_in address = os::loopback_address(qemu_port_);
  if (connect(qemu.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno != EINPROGRESS) {
    return;
  }
  Call& call = calls_[source.number];
  call.caller = std::move(caller);
  call.qemu = std::move(qemu);
  call.source_port = std::move(source.socket);
  const auto on_change = [this, number = source.number](std::uint32_t) { serve(number); };
  call.watches[0].emplace(loop_, call.caller.get(), EPOLLIN | EPOLLOUT | EPOLLET, on_change);
  call.watches[1].emplace(loop_, call.qemu.get(), EPOLLIN | EPOLLOUT | EPOLLET, on_change);
}

bool RedfishRelay::confirm(std::uint16_t source_port) {
  const auto call = calls_.find(source_port);
  if (call == calls_.end()) return false;
  call->second.is_confirmed = true;
  serve(source_port);
  return true;
}

void RedfishRelay::serve(std::uint16_t source_port) {
  const Call& call = calls_.at(source_port);
  if (!call.is_confirmed) {
    if (has_hung_up(call.qemu)) calls_.erase(source_port);
    return;
  }
  const Flow answers = pass_on(call.qemu, call.caller), requests = pass_on(call.caller, call.qemu);
  if (answers == Flow::kBroken || requests == Flow::kBroken ||
      (answers == Flow::kEnded && requests == Flow::kEnded)) {
    calls_.erase(source_port);
  }
}

}  // namespace cnuas::manage::bmc
