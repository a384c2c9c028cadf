#include "mesh/tcp.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "base/number_text.h"
#include "base/spelling.h"
#include "mesh/meeting_place.h"
#include "mesh/post.h"
#include "os/process.h"
#include "os/unix_socket.h"

namespace cnuas::mesh {
namespace {

using namespace std::chrono_literals;

constexpr timeval kPatienceToConnect{.tv_sec = 3};

std::string text_of(in_addr address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address, text.data(), text.size());
}

in_addr address_named(const std::string& name) {
  in_addr address{};
  if (name.empty() || inet_pton(AF_INET, name.c_str(), &address) == 1) return address;
  ifaddrs* first = nullptr;
  os::checked(getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  std::string known;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    if (name == entry->ifa_name) return reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", entry->ifa_name);
  }
  throw InputError("--listen has {}, which is no IPv4 address and no interface that has one; {} has: {}",
                   quote_word(name), own_host_name(), known.empty() ? "none" : known);
}

sockaddr_in read_listen_option(const std::string& where) {
  const std::size_t colon = std::min(where.rfind(':'), where.size());
  const auto port = number_from<std::uint16_t>(colon < where.size() ? where.substr(colon + 1) : "0");
  if (!port) throw InputError("--listen is {}; after the colon, give a port up to 65535", quote_word(where));
  return {.sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = address_named(where.substr(0, colon))};
}

void prepare(const os::Fd& socket) {
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  fcntl(socket.get(), F_SETFL, O_NONBLOCK);
}

os::Fd connect_to(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(address.substr(0, colon).c_str(), &address[colon + 1], &wanted, &first))
    throw Failure("{} cannot be looked up ({}); see --listen", address, gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(first, freeaddrinfo);
  int error = 0;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    os::Fd socket(os::checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
    setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &kPatienceToConnect, sizeof kPatienceToConnect);
    if (connect(socket.get(), entry->ai_addr, entry->ai_addrlen) == 0) return socket;
    error = errno == EINPROGRESS ? ETIMEDOUT : errno;
  }
  throw Failure("{} does not answer ({})", address, std::strerror(error));
}

// It shares nothing but the socket, so the call need not wait for it.
void make_call(const std::filesystem::path& address_file, const os::Fd& answer) {
  try {
    const std::string address = read_address(address_file);
    if (address.empty()) throw Failure("{} has no address", address_file.native());
    const os::Fd socket = connect_to(address);
    prepare(socket);
    os::send_with_fds(answer.get(), bytes_in(address), std::array{socket.get()});
  } catch (const std::exception& error) {
    os::send_with_fds(answer.get(), bytes_in(error.what()), {});
  }
}

}  // namespace

TcpListener::TcpListener(os::EventLoop& loop, const std::string& where, Handler on_connection)
    : on_connection_(std::move(on_connection)),
      socket_(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket")),
      resume_(loop.scheduler(), [this] { watch_->set_events(EPOLLIN); }) {
  sockaddr_in own = read_listen_option(where);
  socklen_t size = sizeof own;
  const int on = 1;
  setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own), size) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0) {
    throw InputError("{} cannot listen on {}: {}", own_host_name(), quote_word(where), std::strerror(errno));
  }
  getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&own), &size);
  address_ = fmt::format("{}:{}", own.sin_addr.s_addr == INADDR_ANY ? own_host_name() : text_of(own.sin_addr),
                         ntohs(own.sin_port));
  watch_.emplace(loop, socket_.get(), EPOLLIN, [this](std::uint32_t) { accept_one(); });
}

void TcpListener::accept_one() {
  sockaddr_in caller{};
  socklen_t size = sizeof caller;
  os::Fd socket(accept4(socket_.get(), reinterpret_cast<sockaddr*>(&caller), &size, SOCK_CLOEXEC));
  if (socket) {
    prepare(socket);
    on_connection_(std::move(socket), text_of(caller.sin_addr));
  } else if (errno == EMFILE || errno == ENFILE) {
    watch_->set_events(0);  // or the loop would spin until a descriptor is free
    resume_.arm_after(100ms);
  }
}

Call::Call(os::EventLoop& loop, const std::filesystem::path& address_file, Handler on_end) {
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_SEQPACKET);
  answer_ = std::move(ends.first);
  std::thread(make_call, address_file, std::move(ends.second)).detach();
  watch_.emplace(loop, answer_.get(), EPOLLIN, [this, on_end = std::move(on_end)](std::uint32_t) {
    std::array<char, 2 * PATH_MAX> words{};
    std::vector<os::Fd> sockets;
    const ssize_t size = os::receive_with_fds(answer_.get(), mutable_bytes_of(words), sockets);
    watch_.reset();
    on_end(sockets.empty() ? os::Fd() : std::move(sockets.front()),
           std::string(words.data(), std::max(size, 0L)));
  });
}

std::string own_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

}  // namespace cnuas::mesh
