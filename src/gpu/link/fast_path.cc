#include "gpu/link/fast_path.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace cnuas::gpu::link {

FastPath::~FastPath() {
  if (inboxes_ != nullptr) munmap(inboxes_, kSharedBytes);
}

int FastPath::file() {
  if (file_) return file_.get();
  const char* doing = "make the fast path's memory";
  os::Fd made(os::checked(memfd_create("cnuaslink", MFD_CLOEXEC | MFD_ALLOW_SEALING), doing));
  os::checked(ftruncate(made.get(), kSharedBytes), doing);
  // Programs get the file too, and shrinking it would kill the daemon.
  os::checked(fcntl(made.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), doing);
  void* memory = mmap(nullptr, kSharedBytes, PROT_READ, MAP_SHARED, made.get(), 0);
  if (memory == MAP_FAILED) os::throw_errno(doing);
  inboxes_ = static_cast<Inbox*>(memory);
  file_ = std::move(made);
  return file_.get();
}

// They go round, because the survivors of a failed job may still write to the one that was last given back.
std::uint16_t FastPath::lend(std::size_t port) {
  if (port_of_inbox_.size() == kInboxes) return Welcome::kNoInbox;
  do {
    last_lent_ = static_cast<std::uint16_t>((last_lent_ + 1) % kInboxes);
  } while (port_of_inbox_.contains(last_lent_));
  wipe(last_lent_);
  port_of_inbox_[last_lent_] = port;
  return last_lent_;
}

void FastPath::take_back(std::uint16_t inbox) {
  Traffic& past = past_traffic_[port_of_inbox_.extract(inbox).mapped()];
  past.sent_bytes += inboxes_[inbox].sent_bytes;
  past.received_bytes += inboxes_[inbox].received_bytes;
  wipe(inbox);
}

void FastPath::wipe(std::uint16_t inbox) {
  fallocate(file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(inbox * sizeof(Inbox)),
            sizeof(Inbox));
}

FastPath::Traffic FastPath::traffic(std::size_t port) const {
  Traffic total = port < kMaxGpuPorts ? past_traffic_[port] : Traffic{};
  for (const auto& [inbox, its_port] : port_of_inbox_) {
    if (its_port != port) continue;
    total.sent_bytes += inboxes_[inbox].sent_bytes;
    total.received_bytes += inboxes_[inbox].received_bytes;
  }
  return total;
}

}  // namespace cnuas::gpu::link
