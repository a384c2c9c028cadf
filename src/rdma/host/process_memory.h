#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>

#include "base/observers.h"
#include "os/event_loop.h"
#include "rdma/host/pinned_pages.h"

namespace cnuas::rdma::host {

// The registered pages of another process, by their bus addresses (see PinnedPages).
//
// The quick way into a process names it by its id, which after exec or exit means other memory. So each such
// copy starts with a byte of the *marker*: a page at a random address, which only this image of this process
// has mapped. Linux finds the process once for the whole copy, and stops at the first fault.
class ProcessMemory final : public AddressSpace {
 public:
  // Keeps pages for a region.
  class Pin {
   public:
    Pin(std::shared_ptr<ProcessMemory> process, Extent bytes, bool is_device_memory);
    Pin(const Pin&) = delete;
    ~Pin() { process_->pages_.unpin(extents_); }

    const std::vector<Extent>& extents() const { return extents_; }

   private:
    std::shared_ptr<ProcessMemory> process_;
    std::vector<Extent> extents_;
  };

  // `socket` speaks memory_protocol.h. `marker` may be 0, and `memory_file`, its /proc/self/mem, empty.
  ProcessMemory(os::EventLoop& loop, pid_t process, std::uint64_t marker, os::Fd socket, os::Fd memory_file);

  bool has_hung_up() const { return !watch_; }
  // Told before the process itself cuts pages off the end of a file.
  Observers<FilePages>& truncations() { return truncations_; }

  std::uint64_t read(std::span<const Extent> from, std::span<const iovec> to) override;
  std::uint64_t write(std::span<const Extent> to, std::span<const iovec> from) override;
  bool has_ended() const override { return has_ended_; }
  const char* reason_for_fault() const override { return reason_for_fault_; }

 private:
  enum class Direction { kRead, kWrite };

  bool take_message();
  void obey(const MemoryMessage& message);
  void hang_up();
  bool wait_until_not_held(PageRange pages);

  std::uint64_t copy(Direction direction, std::span<const Extent> bus, std::span<const iovec> local);
  const char* find_places(std::span<const Extent> bus);
  std::uint64_t copy_directly(Direction direction, std::span<const iovec> local, std::uint64_t done);
  std::uint64_t copy_through_file(Direction direction, Extent remote, iovec local);

  pid_t process_;
  std::uint64_t marker_;  // 0 once only the file can be used
  os::Fd socket_;
  os::Fd memory_file_;
  std::optional<os::Watch> watch_;
  PinnedPages pages_;
  Observers<FilePages> truncations_;
  PageRange held_;
  bool hold_is_overdue_ = false;
  bool has_ended_ = false;
  const char* reason_for_fault_ = "";

  // Of the copy in progress. They are members only to keep their room.
  std::vector<PinnedPages::Place> places_;
  std::vector<Extent> remote_pieces_;
  std::vector<iovec> local_pieces_;
};

// Those of a blade that have registered memory, on any of its adapters.
using Processes = std::map<pid_t, std::shared_ptr<ProcessMemory>>;

}  // namespace cnuas::rdma::host
