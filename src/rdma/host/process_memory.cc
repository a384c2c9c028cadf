#include "rdma/host/process_memory.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>

namespace cnuas::rdma::host {

static_assert(sizeof(Extent) == sizeof(iovec) && offsetof(Extent, length) == offsetof(iovec, iov_len));

ProcessMemory::ProcessMemory(os::EventLoop& loop, pid_t process, os::Fd lifeline, os::Fd memory_file)
    : process_(process), lifeline_(std::move(lifeline)), memory_file_(std::move(memory_file)) {
  watch_.emplace(loop, lifeline_.get(), 0, [this](std::uint32_t) {
    watch_.reset();
    lifeline_ = {};
    memory_file_ = {};
  });
}

std::uint64_t ProcessMemory::read(std::span<const Extent> from, std::span<const iovec> to) {
  return copy(Direction::kRead, from, to);
}

std::uint64_t ProcessMemory::write(std::span<const Extent> to, std::span<const iovec> from) {
  return copy(Direction::kWrite, to, from);
}

std::uint64_t ProcessMemory::copy(Direction direction, std::span<const Extent> remote,
                                  std::span<const iovec> local) {
  if (!alive()) return 0;
  if (!direct_copy_forbidden_) {
    const auto call = direction == Direction::kRead ? process_vm_readv : process_vm_writev;
    const ssize_t copied = call(process_, local.data(), local.size(),
                                reinterpret_cast<const iovec*>(remote.data()), remote.size(), 0);
    if (copied >= 0) return copied;
    // Yama or seccomp says no, or the main thread has exited. The file is slower but needs no permission.
    if (errno != EPERM && errno != ENOSYS && errno != ESRCH) return 0;
    memory_is_gone_ = errno == ESRCH && !memory_file_;
    direct_copy_forbidden_ = true;
  }
  return copy_through_file(direction, remote, local);
}

std::uint64_t ProcessMemory::copy_through_file(Direction direction, std::span<const Extent> remote,
                                               std::span<const iovec> local) {
  std::uint64_t copied = 0;
  auto extent = remote.begin();
  std::uint64_t used = 0;  // of that extent
  for (iovec rest : local) {
    while (rest.iov_len != 0) {
      const std::size_t size = std::min(rest.iov_len, extent->length - used);
      const auto position = static_cast<off_t>(extent->address + used);
      const ssize_t moved = direction == Direction::kRead
                                ? pread(memory_file_.get(), rest.iov_base, size, position)
                                : pwrite(memory_file_.get(), rest.iov_base, size, position);
      // An address that is not mapped gives EIO instead.
      if (moved == 0 && size != 0) memory_is_gone_ = true;
      if (moved != static_cast<ssize_t>(size)) return copied + std::max<ssize_t>(moved, 0);
      copied += size;
      rest = {static_cast<char*>(rest.iov_base) + size, rest.iov_len - size};
      if ((used += size) == extent->length) {
        ++extent;
        used = 0;
      }
    }
  }
  return copied;
}

}  // namespace cnuas::rdma::host
