#include "rdma/host/process_memory.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::host {
namespace {

static_assert(sizeof(Extent) == sizeof(iovec) && offsetof(Extent, length) == offsetof(iovec, iov_len));

// A hold lasts for one system call of the program's, so only a stopped program takes this long.
constexpr int kLongestHoldMs = 1000;

constexpr char kEnded[] = "the process that registered the memory has ended, or has called exec";
constexpr char kNotKept[] = "the program unmapped or discarded registered pages, and they could not be kept";
constexpr char kStopped[] = "the program was stopped while it unmapped or moved registered pages";
constexpr char kClosed[] = "mprotect has closed the registered pages, and this kernel has no way past that";
constexpr char kUnreachable[] =
    "the registered memory is out of reach: its file was cut short, cudaFree freed it, or a system call "
    "that went round libc unmapped it";

// The rest of `local`'s piece that holds its byte number `offset`.
iovec piece_from(std::span<const iovec> local, std::uint64_t offset) {
  auto piece = local.begin();
  while (offset >= piece->iov_len) offset -= piece++->iov_len;
  return {static_cast<char*>(piece->iov_base) + offset, piece->iov_len - offset};
}

}  // namespace

ProcessMemory::Pin::Pin(std::shared_ptr<ProcessMemory> process, Extent bytes, bool is_device_memory)
    : process_(std::move(process)) {
  // The pages may have just moved here, and the word of that be still unread.
  if (!process_->held_.empty()) process_->take_message();
  if (!process_->wait_until_not_held(PageRange::covering(bytes.address, bytes.length)))
    throw VerbError(EFAULT, "{}", kStopped);
  extents_ = is_device_memory ? process_->pages_.borrow(bytes) : process_->pages_.pin(bytes);
}

ProcessMemory::ProcessMemory(os::EventLoop& loop, pid_t process, std::uint64_t marker, os::Fd socket,
                             os::Fd memory_file)
    : process_(process), marker_(marker), socket_(std::move(socket)), memory_file_(std::move(memory_file)) {
  watch_.emplace(loop, socket_.get(), EPOLLIN, [this](std::uint32_t) { take_message(); });
}

// False if there was none.
bool ProcessMemory::take_message() {
  MemoryMessage message;
  const ssize_t size = recv(socket_.get(), &message, sizeof message, MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return false;
  const auto is_sound = [](std::uint64_t address) {
    return address % kPageSize == 0 && address <= kEndOfAddresses;
  };
  if (size == sizeof message && message.pages.start <= message.pages.end && is_sound(message.pages.start) &&
      is_sound(message.pages.end) && is_sound(message.destination)) {
    obey(message);
  } else {
    hang_up();
  }
  return true;
}

void ProcessMemory::obey(const MemoryMessage& message) {
  // There is always room for one reply.
  const auto reply = [this](PageRange pages) {
    if (send(socket_.get(), &pages, sizeof pages, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) hang_up();
  };
  held_ = {};
  hold_is_overdue_ = false;
  using enum MemoryMessage::Kind;
  switch (message.kind) {
    case kHold: {
      const PageRange pinned = pages_.first_pinned(message.pages);
      if (!pinned.empty()) held_ = message.pages;
      return reply(pinned);
    }
    case kUnchanged: return;
    case kMoved: return pages_.move(message.pages, message.destination);
    case kSetAside: return pages_.set_aside(message.pages, message.destination);
    case kProtected: return pages_.protect(message.pages);
    case kLost: return pages_.lose(message.pages);
    case kCollect: return reply(pages_.take_unused());
    case kLeave: has_ended_ = true; return pages_.abandon();
    case kTruncate: truncations_.notify(FilePages{message.file, message.pages}); return reply({});
  }
  hang_up();
}

void ProcessMemory::hang_up() {
  has_ended_ = true;
  held_ = {};
  watch_.reset();
  socket_ = {};
  memory_file_ = {};
}

// The one place where the data thread waits for a program. It is reached only if the adapter needs pages in
// the very moment that they move, and the copy would wait for that system call in the kernel anyway.
bool ProcessMemory::wait_until_not_held(PageRange pages) {
  while (held_.overlaps(pages)) {
    if (take_message()) continue;
    if (hold_is_overdue_) return false;
    pollfd message{.fd = socket_.get(), .events = POLLIN};
    hold_is_overdue_ = poll(&message, 1, kLongestHoldMs) == 0;
  }
  return true;
}

std::uint64_t ProcessMemory::read(std::span<const Extent> from, std::span<const iovec> to) {
  return copy(Direction::kRead, from, to);
}

std::uint64_t ProcessMemory::write(std::span<const Extent> to, std::span<const iovec> from) {
  return copy(Direction::kWrite, to, from);
}

// Fills places_ as far as the pages can be used, and gives the reason if that is not all the way.
const char* ProcessMemory::find_places(std::span<const Extent> bus) {
  places_.clear();
  for (Extent rest : bus) {
    while (rest.length != 0) {
      const PinnedPages::Place place = pages_.locate(rest);
      if (place.is_lost) return kNotKept;
      const PageRange pages = PageRange::covering(place.bytes.address, place.bytes.length);
      if (held_.overlaps(pages)) return wait_until_not_held(pages) ? find_places(bus) : kStopped;
      places_.push_back(place);
      rest = {rest.address + place.bytes.length, rest.length - place.bytes.length};
    }
  }
  return nullptr;
}

std::uint64_t ProcessMemory::copy(Direction direction, std::span<const Extent> bus,
                                  std::span<const iovec> local) {
  reason_for_fault_ = find_places(bus);
  std::uint64_t done = 0;
  // One packet is read in half the time through the file, which needs no marker. It would also read an
  // accelerator's memory after that has been closed to us.
  if (direction == Direction::kRead && local.size() == 1 && places_.size() == 1 && !places_[0].is_borrowed &&
      !has_ended_) {
    done = copy_through_file(direction, places_[0].bytes, local[0]);
  }
  std::uint64_t end_of_place = 0;
  for (const PinnedPages::Place& place : places_) {
    end_of_place += place.bytes.length;
    while (done < end_of_place) {
      std::uint64_t copied = has_ended_ || marker_ == 0 ? 0 : copy_directly(direction, local, done);
      // The file overrides protection, so it is used only where that is meant, or there is no other way.
      if (copied == 0 && !has_ended_ && (marker_ == 0 || place.is_protected)) {
        const std::uint64_t left = end_of_place - done;
        copied = copy_through_file(direction, {place.bytes.address + place.bytes.length - left, left},
                                   piece_from(local, done));
      }
      if (copied == 0) {
        reason_for_fault_ = has_ended_ ? kEnded : place.is_protected ? kClosed : kUnreachable;
        return done;
      }
      done += copied;
    }
  }
  if (has_ended_) reason_for_fault_ = kEnded;
  return done;
}

// Copies all that one system call can, after the `done` bytes.
std::uint64_t ProcessMemory::copy_directly(Direction direction, std::span<const iovec> local,
                                           std::uint64_t done) {
  char mark = 0;
  remote_pieces_.assign(1, {marker_, sizeof mark});
  local_pieces_.assign(1, {&mark, sizeof mark});
  std::uint64_t to_skip = done;
  for (const PinnedPages::Place& place : places_) {
    const std::uint64_t skipped = std::min(to_skip, place.bytes.length);
    to_skip -= skipped;
    if (skipped < place.bytes.length)
      append(remote_pieces_, {place.bytes.address + skipped, place.bytes.length - skipped});
  }
  to_skip = done;
  for (const iovec& piece : local) {
    const std::uint64_t skipped = std::min(to_skip, piece.iov_len);
    to_skip -= skipped;
    if (skipped < piece.iov_len)
      local_pieces_.push_back({static_cast<char*>(piece.iov_base) + skipped, piece.iov_len - skipped});
  }

  const auto call = direction == Direction::kRead ? process_vm_readv : process_vm_writev;
  const ssize_t copied =
      call(process_, local_pieces_.data(), std::min<std::size_t>(local_pieces_.size(), IOV_MAX),
           reinterpret_cast<const iovec*>(remote_pieces_.data()),
           std::min<std::size_t>(remote_pieces_.size(), IOV_MAX), 0);
  if (copied > 0) return copied - sizeof mark;
  // The image has gone, or only its main thread has, or Yama or seccomp says no. The file can tell which.
  if (!memory_file_) has_ended_ = errno == ESRCH || errno == EFAULT;
  marker_ = 0;
  return 0;
}

// The file is slower for several pages, but needs no permission and belongs to one image.
std::uint64_t ProcessMemory::copy_through_file(Direction direction, Extent remote, iovec local) {
  const std::size_t size = std::min(local.iov_len, remote.length);
  const auto position = static_cast<off_t>(remote.address);
  const ssize_t copied = direction == Direction::kRead
                             ? pread(memory_file_.get(), local.iov_base, size, position)
                             : pwrite(memory_file_.get(), local.iov_base, size, position);
  // An address that is not mapped gives EIO instead.
  if (copied == 0) has_ended_ = true;
  return std::max<ssize_t>(copied, 0);
}

}  // namespace cnuas::rdma::host
