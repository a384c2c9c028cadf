#include "rdma/preload/open_file.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <new>

#include "rdma/preload/descriptor_table.h"
#include "rdma/preload/interpose.h"
#include "rdma/preload/memory_link.h"

namespace cnuas::rdma::preload {

// A forked child inherits the socket, so parent and child take turns on it as threads do.
struct SharedWithChildren {
  pthread_mutex_t turn;
  unsigned calls_until_spin;
  unsigned calls_between_spins;
  host::Reply reply;
  std::array<char, host::kMaxMessageSize - sizeof(host::Reply)> stores;
};

namespace {

// No call takes longer. The slowest waits a second for an answer to ARP.
constexpr int kLongestCallMs = 3000;
constexpr std::int64_t kLongestSpinNs = 60'000;
constexpr unsigned kMostCallsBetweenSpins = 63;

// Stands in the reply's place until the kernel writes the real one, which no death can separate from its
// receipt.
constexpr std::int64_t kReplyIsDue = INT64_MIN;

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(ReceivedDescriptors::kMax * sizeof(int))> bytes{};
};

constinit std::atomic<std::uint64_t> last_serial = 0;

SharedWithChildren* map_shared_state() {
  void* memory =
      mmap(nullptr, sizeof(SharedWithChildren), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  auto* shared = static_cast<SharedWithChildren*>(memory);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  // A signal handler that interrupts a call and makes another gets an error, not a deadlock.
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(&shared->turn, &attributes);
  return shared;
}

bool take_turn(OpenFile& file) {
  const int error = pthread_mutex_lock(&file.shared->turn);
  if (error != EOWNERDEAD) return error == 0;
  // A relative died in mid-call, and its reply must not be taken for ours. It may not have sent its request.
  pollfd reply{.fd = file.socket, .events = POLLIN};
  if (file.shared->reply.result == kReplyIsDue && TEMP_FAILURE_RETRY(poll(&reply, 1, kLongestCallMs)) == 1) {
    recv(file.socket, nullptr, 0, MSG_DONTWAIT);
  }
  pthread_mutex_consistent(&file.shared->turn);
  return true;
}

std::int64_t failure_of_socket(OpenFile& file) {
  if (errno != EPIPE && errno != ECONNRESET) return -errno;
  file.lab_is_gone = true;
  return -EIO;
}

std::int64_t send_request(OpenFile& file, const Message& message) {
  std::array<iovec, 3> parts{{{const_cast<host::Request*>(&message.request), sizeof message.request},
                              {const_cast<char*>(message.body.data()), message.body.size()},
                              {const_cast<char*>(message.appendix.data()), message.appendix.size()}}};
  msghdr header{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  Control control;
  if (!message.descriptors.empty()) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(message.descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(message.descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), message.descriptors.data(), message.descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(file.socket, &header, MSG_NOSIGNAL)) < 0 ? failure_of_socket(file) : 0;
}

std::int64_t nanoseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Being woken from another core takes longer than most calls do, so we first wait awake. That is wasted while
// the daemon needs our core, so each miss doubles the number of calls until we try it again.
void spin_for_reply(OpenFile& file) {
  SharedWithChildren& shared = *file.shared;
  if (shared.calls_until_spin > 0) {
    --shared.calls_until_spin;
    return;
  }
  pollfd reply{.fd = file.socket, .events = POLLIN};
  const std::int64_t deadline = nanoseconds_now() + kLongestSpinNs;
  while (poll(&reply, 1, 0) == 0 && nanoseconds_now() < deadline) continue;
  shared.calls_between_spins =
      reply.revents != 0 ? 0 : std::min(2 * shared.calls_between_spins + 1, kMostCallsBetweenSpins);
  shared.calls_until_spin = shared.calls_between_spins;
}

// Gives the size of the reply's stores.
std::int64_t receive_reply(OpenFile& file, ReceivedDescriptors& descriptors) {
  spin_for_reply(file);
  iovec buffer{&file.shared->reply, host::kMaxMessageSize};
  Control control;
  msghdr header{.msg_iov = &buffer,
                .msg_iovlen = 1,
                .msg_control = control.bytes.data(),
                .msg_controllen = control.bytes.size()};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(file.socket, &header, MSG_CMSG_CLOEXEC));
  if (size == 0) errno = EPIPE;
  if (size <= 0) return failure_of_socket(file);
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
      descriptors.add(fd);
    }
  }
  if ((header.msg_flags & MSG_CTRUNC) != 0) return -EMFILE;
  constexpr ssize_t kHeaderSize = sizeof(host::Reply);
  return size < kHeaderSize ? -EPROTO : size - kHeaderSize;
}

template <typename Plain>
bool take_front(std::span<const char>& bytes, Plain& value) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes = bytes.subspan(sizeof value);
  return true;
}

void watch_for_end_of_events(int fd) {
  OpenFile* events = OpenFile::create(FileKind::kAsyncEvents);
  if (events != nullptr && !descriptor_table::add(fd, *events)) descriptor_table::discard(*events);
}

std::int64_t carry_out(const host::Reply& reply, std::span<const char> bytes,
                       ReceivedDescriptors& descriptors) {
  for (std::uint64_t i = 0; i < reply.store_count; ++i) {
    host::Store store;
    if (!take_front(bytes, store)) return -EPROTO;
    void* to = reinterpret_cast<void*>(store.address);
    if (to == nullptr) return -EFAULT;
    if (store.kind == host::Store::Kind::kBytes) {
      if (store.size > bytes.size()) return -EPROTO;
      std::memcpy(to, bytes.data(), store.size);
      bytes = bytes.subspan(store.size);
    } else {
      const int fd = descriptors.take();
      if (store.kind == host::Store::Kind::kAsyncEventDescriptor) watch_for_end_of_events(fd);
      std::memcpy(to, &fd, sizeof fd);
    }
  }
  return reply.result;
}

}  // namespace

OpenFile* OpenFile::create(FileKind kind) {
  void* memory = std::malloc(sizeof(OpenFile));
  if (memory == nullptr) return nullptr;
  auto* file = new (memory) OpenFile{.kind = kind, .serial = ++last_serial};
  if (kind == FileKind::kAsyncEvents) return file;
  file->shared = map_shared_state();
  if (file->shared != nullptr) return file;
  file->destroy();
  return nullptr;
}

void OpenFile::destroy() {
  if (has_regions) forget_file_with_regions();
  if (shared != nullptr) munmap(shared, sizeof *shared);
  if (doorbells != nullptr) munmap(doorbells, host::Doorbells::kMappedSize);
  std::free(this);
}

bool OpenFile::check_lab_is_gone() {
  const KeepErrno keep;
  const NoCancellation no_cancellation;
  pollfd hangup{.fd = socket};
  if (!lab_is_gone && poll(&hangup, 1, 0) == 1) lab_is_gone = true;
  return lab_is_gone;
}

ReceivedDescriptors::~ReceivedDescriptors() {
  for (int fd = take(); fd >= 0; fd = take()) CNUAS_NEXT(close)(fd);
}

std::int64_t call(OpenFile& file, const Message& message, ReceivedDescriptors& left_over) {
  if (sizeof message.request + message.body.size() + message.appendix.size() > host::kMaxMessageSize) {
    return -EINVAL;
  }
  if (!take_turn(file)) return -EBUSY;
  SharedWithChildren& shared = *file.shared;
  shared.reply.result = kReplyIsDue;
  std::int64_t result = send_request(file, message);
  if (result == 0) result = receive_reply(file, left_over);
  if (result >= 0) result = carry_out(shared.reply, std::span(shared.stores).first(result), left_over);
  pthread_mutex_unlock(&file.shared->turn);
  return result;
}

std::int64_t call(OpenFile& file, const Message& message) {
  ReceivedDescriptors unwanted;
  return call(file, message, unwanted);
}

}  // namespace cnuas::rdma::preload
