#include "rdma/preload/memory_link.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "os/unix_peer.h"
#include "rdma/preload/call_sites.h"
#include "rdma/preload/descriptor_table.h"
#include "rdma/preload/file_pages.h"
#include "rdma/preload/page_set.h"
#include "rdma/preload/raw_call.h"

namespace cnuas::rdma::preload {
namespace {

using host::kPageSize;
using host::MemoryMessage;
using host::PageRange;
using enum MemoryMessage::Kind;

// Neither Linux nor any sanitizer puts memory here by itself.
constexpr PageRange kUnusedAddresses{0x4000'0000'0000, 0x4800'0000'0000};

// A page of its own, which Linux clears in a child however that was forked.
struct alignas(kPageSize) NotInherited {
  pthread_mutex_t linking = PTHREAD_MUTEX_INITIALIZER;  // never taken during a turn
  std::atomic<std::uint32_t> turn_is_taken = 0;
  std::atomic<bool> is_linked = false;
  std::uint64_t marker = 0;
  std::atomic<std::uint64_t> bytes_aside = 0;
  std::atomic<std::uint64_t> addresses_aside = 0;  // how many after the marker have been used
};
constinit NotInherited process;

constinit PageSet pinned;
constinit PageSet pinned_unprotected;
constinit std::atomic<int> files_with_regions = 0;
// It is there only for the descriptor table to hide the socket in.
constinit OpenFile holder{.descriptors = 1};

void note_pinned(PageRange pages) {
  pinned.add(pages);
  pinned_unprotected.add(pages);
}

template <typename Plain>
bool transfer(std::int64_t send_or_receive, Plain& value) {
  std::int64_t size = -EINTR;
  while (process.is_linked && size == -EINTR)
    size = raw_call(send_or_receive, holder.memory_socket.load(), &value, sizeof value, MSG_NOSIGNAL, 0, 0);
  return process.is_linked = size == sizeof value;
}

void tell(MemoryMessage message) { transfer(SYS_sendto, message); }

PageRange ask(MemoryMessage message) {
  PageRange reply;
  return transfer(SYS_sendto, message) && transfer(SYS_recvfrom, reply) ? reply : PageRange{};
}

PageRange where_pages_are_set_aside() {
  const std::uint64_t start = process.marker + kPageSize;
  return process.marker == 0 ? PageRange{} : PageRange{start, start + process.addresses_aside};
}

// For pages that have left their place. If that was itself one aside, it is ours to unmap.
void vacate(PageRange pages) {
  pinned.remove(pages);
  if (!where_pages_are_set_aside().overlaps(pages)) return;
  raw_call(SYS_munmap, pages.start, pages.length());
  process.bytes_aside -= pages.length();
}

// The caller has the turn.
void unmap_what_is_unused() {
  while (process.bytes_aside != 0) {
    const PageRange unused = ask({kCollect});
    if (unused.empty()) return;
    raw_call(SYS_munmap, unused.start, unused.length());
    process.bytes_aside -= unused.length();
  }
  process.addresses_aside = 0;
}

// 0 if those addresses cannot be had, as under ThreadSanitizer. host/process_memory.h says what it is for.
std::uint64_t map_marker() {
  std::uint64_t random = 0;
  if (raw_call(SYS_getrandom, &random, sizeof random, 0) != sizeof random) return 0;
  const std::uint64_t wanted =
      kUnusedAddresses.start + random % kUnusedAddresses.length() / kPageSize * kPageSize;
  const std::uint64_t page =
      raw_call(SYS_mmap, wanted, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == wanted && raw_call(SYS_madvise, page, kPageSize, MADV_DONTFORK) == 0) return page;
  raw_call(SYS_munmap, page, kPageSize);
  return 0;
}

// Under Yama the daemon may reach our memory only if we name it.
void let_daemon_trace_us(const OpenFile& file) {
  prctl(PR_SET_PTRACER, static_cast<unsigned long>(os::peer_of(file.socket).pid), 0UL, 0UL, 0UL);
}

// A process that has forbidden core dumps cannot open even its own, though Linux would let it register
// memory.
int open_own_memory() {
  const bool is_guarded = prctl(PR_GET_DUMPABLE) == 0;
  if (is_guarded) prctl(PR_SET_DUMPABLE, 1);
  const int fd = CNUAS_NEXT(open)("/proc/thread-self/mem", O_RDWR | O_CLOEXEC);
  if (is_guarded) prctl(PR_SET_DUMPABLE, 0);
  return fd;
}

void end_link() {
  {
    const MemoryLink turn;
    tell({kLeave});
    unmap_what_is_unused();
    process.is_linked = false;
    process.bytes_aside = 0;
  }
  descriptor_table::close_hidden(holder.memory_socket);
}

ssize_t start_link(OpenFile& file) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return -errno;
  // Hidden at once, so that a fork in another thread closes it in the child.
  const bool hidden = descriptor_table::hide(ends[1], holder, holder.memory_socket);
  let_daemon_trace_us(file);
  if (process.marker == 0) process.marker = map_marker();
  const std::array<int, 2> sent{ends[0], open_own_memory()};
  const std::span<const int> descriptors(sent.data(), sent[1] < 0 ? 1 : 2);
  const host::Request request{.call = host::Call::kShareMemory, .address = process.marker};
  const ssize_t result = hidden ? call(file, {.request = request, .descriptors = descriptors}) : -EMFILE;
  for (const int fd : descriptors) CNUAS_NEXT(close)(fd);
  process.is_linked = result == 0;
  note_all_mapped_files();
  return result;
}

ssize_t make_sure_of_link(OpenFile& file) {
  if (const char* obstacle = divert_mapping_calls()) {
    std::fprintf(stderr,
                 "cnuas: cannot register memory: to keep its pages the shim must rewrite a few instructions "
                 "in libraries, and %s\n",
                 obstacle);
    return -EPERM;
  }
  if (!file.has_regions.exchange(true)) ++files_with_regions;
  // A program may outlive its lab, and go on in the next.
  pollfd hangup{.fd = holder.memory_socket};
  if (process.is_linked && poll(&hangup, 1, 0) != 1) return 0;
  end_link();
  return start_link(file);
}

}  // namespace

ssize_t share_memory(OpenFile& file) {
  if (!process.is_linked) raw_call(SYS_madvise, &process, sizeof process, MADV_WIPEONFORK);
  pthread_mutex_lock(&process.linking);
  const ssize_t result = make_sure_of_link(file);
  pthread_mutex_unlock(&process.linking);
  return result;
}

void after_registering(PageRange pages) {
  const MemoryLink turn;
  note_pinned(pages);
}

void after_deregistering() {
  if (process.bytes_aside == 0) return;
  const MemoryLink turn;
  unmap_what_is_unused();
}

void forget_file_with_regions() { --files_with_regions; }

void after_closing_a_device() {
  if (files_with_regions != 0 || holder.memory_socket < 0) return;
  const KeepErrno keep;
  const NoCancellation no_cancellation;
  pthread_mutex_lock(&process.linking);
  if (files_with_regions == 0) end_link();
  pthread_mutex_unlock(&process.linking);
}

bool has_shared_memory() { return process.is_linked; }

bool may_be_pinned(PageRange pages) {
  const PageRange aside = where_pages_are_set_aside();
  return pinned.may_have_any_of(pages) || (!pages.empty() && !aside.empty() && aside.overlaps(pages));
}

bool may_be_pinned_unprotected(PageRange pages) { return pinned_unprotected.may_have_any_of(pages); }

MemoryLink::MemoryLink() {
  const std::uint64_t all_signals = ~std::uint64_t{0};
  raw_call(SYS_rt_sigprocmask, SIG_BLOCK, &all_signals, &saved_signals_, sizeof all_signals);
  while (process.turn_is_taken.exchange(1) != 0)
    raw_call(SYS_futex, &process.turn_is_taken, FUTEX_WAIT_PRIVATE, 1, 0);
}

MemoryLink::~MemoryLink() {
  process.turn_is_taken = 0;
  raw_call(SYS_futex, &process.turn_is_taken, FUTEX_WAKE_PRIVATE, 1);
  raw_call(SYS_rt_sigprocmask, SIG_SETMASK, &saved_signals_, 0, sizeof saved_signals_);
}

PageRange MemoryLink::hold(PageRange pages) {
  if (!may_be_pinned(pages)) return {};
  const PageRange first = ask({kHold, pages});
  pinned.remove({pages.start, first.empty() ? pages.end : first.start});
  return first;
}

void MemoryLink::report_unchanged() { tell({kUnchanged}); }

void MemoryLink::report_moved(PageRange pages, std::uint64_t to) {
  tell({kMoved, pages, to});
  pinned.remove(pages);
  note_pinned({to, to + pages.length()});
}

void MemoryLink::report_set_aside(PageRange pages, std::uint64_t to) {
  raw_call(SYS_madvise, to, pages.length(), MADV_DONTFORK);
  tell({kSetAside, pages, to});
  vacate(pages);
  process.bytes_aside += pages.length();
  process.addresses_aside += pages.length();
}

void MemoryLink::report_protected(PageRange pages) {
  tell({kProtected, pages});
  pinned_unprotected.remove(pages);
}

void MemoryLink::report_lost(PageRange pages) {
  tell({kLost, pages});
  vacate(pages);
}

void MemoryLink::report_truncation(host::FilePages cut) {
  ask({.kind = kTruncate, .pages = {cut.offsets.start, cut.offsets.start}, .file = cut.file});
}

std::uint64_t MemoryLink::place_aside() const { return where_pages_are_set_aside().end; }

}  // namespace cnuas::rdma::preload
