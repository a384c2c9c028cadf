#include "rdma/preload/umad.h"

#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "rdma/preload/interpose.h"

namespace cnuas::rdma::preload {
namespace {

// Room for every class's headers.
constexpr std::size_t kSafelyLong = sizeof(ib_user_mad_hdr) + 64;

// Both kinds of registration, and every message, start with the agent's id.
std::uint32_t agent_bit(const void* start) {
  std::uint32_t id = 0;
  std::memcpy(&id, start, sizeof id);
  return id < 32 ? 1U << id : 0;
}

ssize_t read_long_message(OpenFile& file, std::span<char> buffer) {
  const ssize_t size = call(file, {.request = {.call = host::Call::kRead,
                                               .argument = buffer.size(),
                                               .address = reinterpret_cast<std::uintptr_t>(buffer.data())}});
  if (size < 0) return size;
  int memfd = -1;
  std::memcpy(&memfd, buffer.data(), sizeof memfd);
  const bool whole = pread(memfd, buffer.data(), size, 0) == size;
  CNUAS_NEXT(close)(memfd);
  return whole ? size : -EIO;
}

ssize_t write_long_message(OpenFile& file, std::span<const char> bytes) {
  const int memfd = memfd_create("cnuas-mad", MFD_CLOEXEC);
  if (memfd < 0) return -errno;
  ssize_t result = -ENOMEM;
  if (pwrite(memfd, bytes.data(), bytes.size(), 0) == std::ssize(bytes)) {
    result = call(file, {.request = {.call = host::Call::kWrite, .argument = bytes.size()},
                         .descriptors = {&memfd, 1}});
  }
  CNUAS_NEXT(close)(memfd);
  return result;
}

}  // namespace

ssize_t read_mad(OpenFile& file, int fd, std::span<char> buffer) {
  // A message that does not fit must stay where it is.
  if (buffer.size() < host::kShortMadMessage &&
      recv(fd, nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC) > std::ssize(buffer)) {
    return -EINVAL;
  }
  const ssize_t size = recv(fd, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size == host::kLongMadToken) return read_long_message(file, buffer);
  if (size > 0) return size;
  if (size < 0 && errno != ECONNRESET) return errno == ENOTSOCK ? -EINVAL : -errno;
  // The lab is gone. OpenSM logs the error and reads again, for ever, and at full speed it would fill the
  // disk.
  if (file.lab_is_gone.exchange(true)) usleep(100'000);
  return -EIO;
}

// Whatever is out of the ordinary makes a call, and so gets its errno.
ssize_t write_mad(OpenFile& file, int fd, std::span<const char> bytes) {
  if (bytes.size() > host::kShortMadMessage) return write_long_message(file, bytes);
  if (bytes.size() >= kSafelyLong && (file.mad_agents & agent_bit(bytes.data())) != 0 &&
      send(fd, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0) {
    return std::ssize(bytes);
  }
  return call(file, {.request = {.call = host::Call::kWrite}, .body = bytes});
}

ssize_t control_mad(OpenFile& file, unsigned long request, void* argument) {
  const auto number = static_cast<unsigned>(request);
  const ssize_t result = call(file, {.request = {.call = host::Call::kIoctl,
                                                 .argument = number,
                                                 .address = reinterpret_cast<std::uintptr_t>(argument)},
                                     .body = {static_cast<const char*>(argument), _IOC_SIZE(number)}});
  if (result < 0) return result;
  if (number == IB_USER_MAD_REGISTER_AGENT || number == IB_USER_MAD_REGISTER_AGENT2) {
    file.mad_agents |= agent_bit(argument);
  } else if (number == IB_USER_MAD_UNREGISTER_AGENT) {
    file.mad_agents &= ~agent_bit(argument);
  }
  return result;
}

}  // namespace cnuas::rdma::preload
