#include "os/unix_socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "os/unix_peer.h"

namespace cnuas::os {
namespace {

constexpr std::size_t kMaxFdsPerMessage = 8;

struct ControlBuffer {
  alignas(cmsghdr) char bytes[CMSG_SPACE(kMaxFdsPerMessage * sizeof(int)) + CMSG_SPACE(sizeof(ucred))];
};

// Reaches the path through a descriptor for its directory, whose name is always short.
Fd attach(const std::filesystem::path& path, int type,
          int (*bind_or_connect)(int, const sockaddr*, socklen_t), const std::string& doing) {
  const Fd directory(
      checked(::open(std::filesystem::absolute(path).parent_path().c_str(), O_PATH | O_CLOEXEC), doing));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/{}", directory.get(),
                   path.filename().native());
  Fd socket(checked(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0), doing));
  checked(bind_or_connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), doing);
  return socket;
}

Fd listen_unix(const std::filesystem::path& path, int type) {
  const std::string doing = "listen on " + path.native();
  ::unlink(path.c_str());
  Fd socket = attach(path, type | SOCK_NONBLOCK, ::bind, doing);
  checked(::listen(socket.get(), SOMAXCONN), doing);
  return socket;
}

bool peer_is_trusted(int socket) {
  const uid_t user = peer_of(socket).uid;
  return user == geteuid() || user == 0;
}

}  // namespace

Fd connect_unix(const std::filesystem::path& path, int type) {
  const std::string doing = "connect to " + path.native();
  Fd socket = attach(path, type, ::connect, doing);
  if (geteuid() != 0 && !peer_is_trusted(socket.get()))
    throw std::system_error(EACCES, std::generic_category(),
                            "cannot " + doing + ", which another user serves");
  return socket;
}

UnixListener::UnixListener(EventLoop& loop, std::filesystem::path path, int type,
                           std::function<void(Fd)> on_connection)
    : path_(std::move(path)),
      on_connection_(std::move(on_connection)),
      socket_(listen_unix(path_, type)),
      watch_(loop, socket_.get(), EPOLLIN, [this](std::uint32_t) { accept_one(); }),
      resume_(loop.scheduler(), [this] { watch_.set_events(EPOLLIN); }) {}

UnixListener::~UnixListener() { ::unlink(path_.c_str()); }

void UnixListener::accept_one() {
  Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (connection && peer_is_trusted(connection.get())) {
    on_connection_(std::move(connection));
  } else if (!connection && (errno == EMFILE || errno == ENFILE)) {
    // The listener stays readable, so without a pause the loop would spin until a descriptor is freed.
    watch_.set_events(0);
    resume_.arm_after(std::chrono::milliseconds(100));
  }
}

ssize_t send_with_fds(int socket, Bytes message, std::span<const int> fds) {
  CNUAS_CHECK(fds.size() <= kMaxFdsPerMessage);
  iovec body{const_cast<std::uint8_t*>(message.data()), message.size()};
  msghdr header{.msg_iov = &body, .msg_iovlen = 1};
  ControlBuffer control{};
  if (!fds.empty()) {
    header.msg_control = control.bytes;
    header.msg_controllen = CMSG_SPACE(fds.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(fds.size_bytes()), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t receive_with_fds(int socket, MutableBytes buffer, std::vector<Fd>& fds, pid_t* sender) {
  iovec body{buffer.data(), buffer.size()};
  ControlBuffer control{};
  msghdr header{.msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return size;
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_type == SCM_RIGHTS) {
      const auto* raw = reinterpret_cast<const int*>(CMSG_DATA(part));
      for (const int fd : std::span(raw, (part->cmsg_len - CMSG_LEN(0)) / sizeof(int))) fds.emplace_back(fd);
    } else if (part->cmsg_type == SCM_CREDENTIALS && sender != nullptr) {
      *sender = reinterpret_cast<const ucred*>(CMSG_DATA(part))->pid;
    }
  }
  if ((header.msg_flags & MSG_TRUNC) == 0) return size;
  errno = EMSGSIZE;
  return -1;
}

}  // namespace cnuas::os
