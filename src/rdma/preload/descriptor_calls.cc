// Every libc function that takes a descriptor which may be a device.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdarg>

#include "rdma/preload/descriptor_table.h"
#include "rdma/preload/device.h"
#include "rdma/preload/interfaces.h"
#include "rdma/preload/memory_link.h"

using namespace cnuas::rdma::preload;
namespace table = descriptor_table;

namespace {

template <typename Fcntl>
int control_descriptor(Fcntl real_fcntl, int fd, int command, void* argument) {
  const int result = real_fcntl(fd, command, argument);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) table::after_duplicating(fd, result);
  return result;
}

template <typename Status>
int amended(int result, int fd, Status* status) {
  if (result == 0) show_as_device(fd, *status);
  return result;
}

// dlsym() is not safe in a signal handler or in the child of a threaded program, where these are common.
__attribute__((constructor)) void find_next_functions_early() {
  CNUAS_NEXT(open), CNUAS_NEXT(open64), CNUAS_NEXT(read), CNUAS_NEXT(write), CNUAS_NEXT(close);
  CNUAS_NEXT(dup), CNUAS_NEXT(dup2), CNUAS_NEXT(dup3), CNUAS_NEXT(fcntl), CNUAS_NEXT(fcntl64);
  CNUAS_NEXT(close_range), CNUAS_NEXT(closefrom), CNUAS_NEXT(chdir), CNUAS_NEXT(ioctl);
}

}  // namespace

CNUAS_INTERPOSE ssize_t read(int fd, void* buffer, size_t size) {
  if (table::peek(fd) != nullptr) [[unlikely]] {
    if (const auto result = read_device(fd, {static_cast<char*>(buffer), size})) return to_libc(*result);
  }
  return CNUAS_NEXT(read)(fd, buffer, size);
}

CNUAS_INTERPOSE ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room) {
  if (table::peek(fd) != nullptr && size <= room) return read(fd, buffer, size);
  return CNUAS_NEXT(__read_chk)(fd, buffer, size, room);
}

CNUAS_INTERPOSE ssize_t write(int fd, const void* bytes, size_t size) {
  if (table::peek(fd) != nullptr) [[unlikely]] {
    if (const auto result = write_device(fd, {static_cast<const char*>(bytes), size}))
      return to_libc(*result);
  }
  return CNUAS_NEXT(write)(fd, bytes, size);
}

CNUAS_INTERPOSE int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (table::peek(fd) != nullptr) {
    if (const auto result = control_device(fd, request, argument)) return static_cast<int>(to_libc(*result));
  }
  if (const auto result = control_interface(request, argument)) return to_libc(*result);
  return CNUAS_NEXT(ioctl)(fd, request, argument);
}

CNUAS_INTERPOSE int close(int fd) {
  if (table::peek(fd) != nullptr) [[unlikely]] {
    if (table::is_hidden(fd)) return 0;
    table::before_closing(fd);
    after_closing_a_device();
  }
  return CNUAS_NEXT(close)(fd);
}

CNUAS_INTERPOSE int close_range(unsigned first, unsigned last, int flags) noexcept {
  if (flags != 0) return CNUAS_NEXT(close_range)(first, last, flags);
  return table::close_all_but_hidden(
      first, last, [](unsigned from, unsigned to) { return CNUAS_NEXT(close_range)(from, to, 0); });
}

// Unlike close_range() this cannot fail, so it must work on kernels without that call too.
CNUAS_INTERPOSE void closefrom(int first) noexcept {
  table::close_all_but_hidden(first < 0 ? 0 : first, ~0U, [](unsigned from, unsigned to) {
    if (to == ~0U) CNUAS_NEXT(closefrom)(static_cast<int>(from));
    while (to != ~0U && from <= to) CNUAS_NEXT(close)(static_cast<int>(from++));
    return 0;
  });
}

CNUAS_INTERPOSE int dup(int fd) noexcept {
  const int copy = CNUAS_NEXT(dup)(fd);
  table::after_duplicating(fd, copy);
  return copy;
}

CNUAS_INTERPOSE int dup2(int fd, int wanted) noexcept {
  table::before_replacing(wanted);
  const int copy = CNUAS_NEXT(dup2)(fd, wanted);
  table::after_duplicating(fd, copy);
  return copy;
}

CNUAS_INTERPOSE int dup3(int fd, int wanted, int flags) noexcept {
  table::before_replacing(wanted);
  const int copy = CNUAS_NEXT(dup3)(fd, wanted, flags);
  table::after_duplicating(fd, copy);
  return copy;
}

CNUAS_INTERPOSE int fcntl(int fd, int command, ...) {
  va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  return control_descriptor(CNUAS_NEXT(fcntl), fd, command, argument);
}

CNUAS_INTERPOSE int fcntl64(int fd, int command, ...) {
  va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  return control_descriptor(CNUAS_NEXT(fcntl64), fd, command, argument);
}

CNUAS_INTERPOSE int fstat(int fd, struct stat* status) noexcept {
  return amended(CNUAS_NEXT(fstat)(fd, status), fd, status);
}

CNUAS_INTERPOSE int fstat64(int fd, struct stat64* status) noexcept {
  return amended(CNUAS_NEXT(fstat64)(fd, status), fd, status);
}

CNUAS_INTERPOSE int __fxstat(int abi, int fd, struct stat* status) noexcept {
  return amended(CNUAS_NEXT(__fxstat)(abi, fd, status), fd, status);
}

CNUAS_INTERPOSE int __fxstat64(int abi, int fd, struct stat64* status) noexcept {
  return amended(CNUAS_NEXT(__fxstat64)(abi, fd, status), fd, status);
}
