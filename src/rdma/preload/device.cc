#include "rdma/preload/device.h"

#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_user_cm.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstring>
#include <string_view>

#include "rdma/preload/blade.h"
#include "rdma/preload/descriptor_table.h"
#include "rdma/preload/last_words.h"
#include "rdma/preload/umad.h"
#include "rdma/preload/uverbs.h"

namespace cnuas::rdma::preload {
namespace {

using descriptor_table::FileInUse;

constexpr mode_t kDeviceMode = S_IFCHR | 0666;

FileKind kind_of(std::string_view name) {
  if (name.starts_with("uverbs")) return FileKind::kVerbs;
  return name == "rdma_cm" ? FileKind::kConnectionManager : FileKind::kManagement;
}

// libibverbs refuses a device whose number is not the one in sysfs. Others get that of /dev/null.
dev_t device_number_of(const char* name) {
  Path path;
  std::snprintf(path.data(), path.size(), "sys/class/infiniband_verbs/%s/dev", name);
  std::array<char, 32> text{};
  unsigned major_number = 1;
  unsigned minor_number = 3;
  if (read_blade_file(path.data(), text)) std::sscanf(text.data(), "%u:%u", &major_number, &minor_number);
  return makedev(major_number, minor_number);
}

int connect_to_kernel(OpenFile& file) {
  const int fd = CNUAS_NEXT(socket)(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (fd < 0) return -errno;
  if (!descriptor_table::hide(fd, file, file.socket)) return -EMFILE;
  return connect_on_blade(file.socket, host::kKernelSocket);
}

int set_up_visible(OpenFile& file, int fd, int flags, ReceivedDescriptors& received) {
  if (file.kind == FileKind::kVerbs) {
    if (!descriptor_table::hide(received.take(), file, file.doorbell)) return -EMFILE;
    void* doorbells = mmap(nullptr, host::Doorbells::kMappedSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (doorbells == MAP_FAILED) return -errno;
    file.doorbells = static_cast<host::Doorbells*>(doorbells);
  }
  if ((flags & O_CLOEXEC) == 0) CNUAS_NEXT(fcntl)(fd, F_SETFD, 0);
  if ((flags & O_NONBLOCK) != 0) CNUAS_NEXT(fcntl)(fd, F_SETFL, O_NONBLOCK);
  return descriptor_table::add(fd, file) ? fd : -EMFILE;
}

int open_in_kernel(OpenFile& file, const char* name, int flags) {
  explain_failure_at_exit();
  file.device_number = device_number_of(name);
  if (const int error = connect_to_kernel(file); error < 0) return error;
  ReceivedDescriptors received;
  const Message open{.request = {.call = host::Call::kOpen, .argument = host::kProtocolVersion},
                     .body = {name, std::strlen(name)}};
  if (const std::int64_t error = call(file, open, received); error < 0) return static_cast<int>(error);
  const int fd = received.take();
  if (fd < 0) return -EPROTO;
  const int result = set_up_visible(file, fd, flags, received);
  if (result < 0) CNUAS_NEXT(close)(fd);
  return result;
}

// False if a signal ended the wait. Unlike poll(), recv() carries on after a handler with SA_RESTART, as a
// real device does.
bool wait_until_readable(int fd, int socket) {
  char byte = 0;
  if (recv(fd, &byte, 1, MSG_PEEK) >= 0) return true;
  if (errno != ENOTSOCK) return errno != EINTR;
  std::array<pollfd, 2> watched{{{.fd = fd, .events = POLLIN}, {.fd = socket}}};
  return poll(watched.data(), watched.size(), -1) >= 0;
}

// The stand-in never waits for events: it answers EAGAIN, and makes the program's descriptor readable later.
template <typename Attempt>
std::optional<ssize_t> call_and_wait(int fd, Attempt attempt) {
  std::uint64_t waiting_for = 0;
  while (true) {
    int socket = -1;
    {
      FileInUse file(fd);
      if (waiting_for != 0 && (!file || file->serial != waiting_for)) break;
      const std::optional<ssize_t> result = file ? attempt(file) : std::nullopt;
      if (result != -EAGAIN || file->kind == FileKind::kVerbs) return result;
      const int flags = CNUAS_NEXT(fcntl)(fd, F_GETFL);
      if (flags < 0) break;
      if ((flags & O_NONBLOCK) != 0) return result;
      waiting_for = file->serial;
      socket = file->socket;
    }
    const KeepErrno keep;
    if (!wait_until_readable(fd, socket)) return -EINTR;
  }
  // Another thread has closed the file. Linux lets this one sleep on, and programs such as rping count on it.
  pause();
  return -EINTR;
}

template <typename Command>
bool parse_ucma(std::span<const char> bytes, std::uint32_t number, Command& command) {
  rdma_ucm_cmd_hdr header{};
  if (bytes.size() < sizeof header + sizeof command) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  std::memcpy(&command, bytes.data() + sizeof header, sizeof command);
  return header.cmd == number;
}

bool has_no_event(int fd) {
  char byte = 0;
  return recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

ssize_t write_connection_manager(OpenFile& file, int fd, std::span<const char> bytes) {
  // Some programs ask for events in a tight loop, which should not keep the daemon busy.
  if (rdma_ucm_get_event get{}; parse_ucma(bytes, RDMA_USER_CM_CMD_GET_EVENT, get) && has_no_event(fd)) {
    return -EAGAIN;
  }
  Message message{.request = {.call = host::Call::kWrite}, .body = bytes};
  // The one command that points to more of its input.
  if (rdma_ucm_set_option option{}; parse_ucma(bytes, RDMA_USER_CM_CMD_SET_OPTION, option)) {
    message.appendix = {reinterpret_cast<const char*>(option.optval), option.optlen};
  }
  const ssize_t result = call(file, message);

  // What the lab held has gone with it, so destroying succeeds and the program can clean up.
  rdma_ucm_destroy_id destroy{};
  if (result == -EIO && file.lab_is_gone &&
      (parse_ucma(bytes, RDMA_USER_CM_CMD_DESTROY_ID, destroy) ||
       parse_ucma(bytes, RDMA_USER_CM_CMD_LEAVE_MCAST, destroy))) {
    *reinterpret_cast<rdma_ucm_destroy_id_resp*>(destroy.response) = {};
    return std::ssize(bytes);
  }
  return result;
}

bool is_async_events(int fd) {
  const FileInUse file(fd);
  return file && file->kind == FileKind::kAsyncEvents;
}

ssize_t read_async_event(int fd, std::span<char> buffer) {
  const ssize_t size = CNUAS_NEXT(read)(fd, buffer.data(), buffer.size());
  if (size != 0) return size < 0 ? -errno : size;
  FileInUse file(fd);
  if (!file.confirm()) return 0;
  const ib_uverbs_async_event_desc fatal{.event_type = IBV_EVENT_DEVICE_FATAL};
  if (buffer.size() < sizeof fatal) return -EINVAL;
  if (file->lab_is_gone.exchange(true)) return -EIO;
  std::memcpy(buffer.data(), &fatal, sizeof fatal);
  return sizeof fatal;
}

std::optional<dev_t> device_number_behind(int fd) {
  if (descriptor_table::peek(fd) == nullptr) return std::nullopt;
  FileInUse file(fd);
  if (!file.confirm() || file->kind == FileKind::kAsyncEvents) return std::nullopt;
  return file->device_number;
}

template <typename Status>
void amend(int fd, Status& status) {
  if (const auto number = device_number_behind(fd)) {
    status.st_mode = kDeviceMode;
    status.st_rdev = *number;
    status.st_size = 0;
  }
}

}  // namespace

int open_device(const char* name, int flags) {
  const KeepErrno keep;
  const NoCancellation no_cancellation;
  OpenFile* file = OpenFile::create(kind_of(name));
  if (file == nullptr) return -ENOMEM;
  const int result = open_in_kernel(*file, name, flags);
  if (result < 0) descriptor_table::discard(*file);
  return result;
}

std::optional<ssize_t> read_device(int fd, std::span<char> buffer) {
  if (is_async_events(fd)) return read_async_event(fd, buffer);
  return call_and_wait(fd, [&](FileInUse& file) -> std::optional<ssize_t> {
    if (!file.confirm()) return std::nullopt;
    if (file->kind != FileKind::kManagement) return -EINVAL;
    return read_mad(*file, fd, buffer);
  });
}

std::optional<ssize_t> write_device(int fd, std::span<const char> bytes) {
  return call_and_wait(fd, [&](FileInUse& file) -> std::optional<ssize_t> {
    if (file->kind == FileKind::kVerbs && is_doorbell(bytes)) return ring_doorbell(*file, bytes);
    if (!file.confirm()) return std::nullopt;
    switch (file->kind) {
      case FileKind::kVerbs: return write_verbs_command(*file, bytes);
      case FileKind::kConnectionManager: return write_connection_manager(*file, fd, bytes);
      case FileKind::kManagement: return write_mad(*file, fd, bytes);
      case FileKind::kAsyncEvents: break;
    }
    return std::nullopt;
  });
}

std::optional<ssize_t> control_device(int fd, unsigned long request, void* argument) {
  // Others, such as FIONBIO, apply to any descriptor.
  if (_IOC_TYPE(request) != RDMA_IOCTL_MAGIC) return std::nullopt;
  FileInUse file(fd);
  if (!file.confirm()) return std::nullopt;
  // This makes libibverbs fall back to write().
  if (file->kind != FileKind::kManagement) return -ENOTTY;
  return control_mad(*file, request, argument);
}

void show_as_device(int fd, struct stat& status) { amend(fd, status); }
void show_as_device(int fd, struct stat64& status) { amend(fd, status); }

void show_as_device(int fd, struct statx& status) {
  if (const auto number = device_number_behind(fd)) {
    status.stx_mode = kDeviceMode;
    status.stx_rdev_major = major(*number);
    status.stx_rdev_minor = minor(*number);
    status.stx_size = 0;
  }
}

}  // namespace cnuas::rdma::preload
