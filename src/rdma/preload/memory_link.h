// This process's end of host/memory_protocol.h.
#pragma once

#include <sys/types.h>

#include "rdma/host/memory_protocol.h"
#include "rdma/preload/open_file.h"

namespace cnuas::rdma::preload {

// Before a registration on `file`: lets the lab reach our memory, if it cannot yet. Gives 0, or minus an
// errno.
ssize_t share_memory(OpenFile& file);
void after_registering(host::PageRange pages);
void after_deregistering();
// For a file that was given to share_memory().
void forget_file_with_regions();
// Ends the link if the last such file has gone.
void after_closing_a_device();

// These call nothing in libc (see raw_call.h), and all but MemoryLink are quick. A forked child has nothing
// pinned.
bool has_shared_memory();
// It may also be true of pages that once were.
bool may_be_pinned(host::PageRange pages);
// The same, leaving out those that have been reported as protected.
bool may_be_pinned_unprotected(host::PageRange pages);

// One thread's turn on the link, during which it takes no signals. If the lab has gone, nothing is pinned.
class MemoryLink {
 public:
  MemoryLink();
  MemoryLink(const MemoryLink&) = delete;
  ~MemoryLink();

  // Gives the first pinned pages among those. Unless there are none, one of the calls below must follow.
  host::PageRange hold(host::PageRange pages);
  void report_unchanged();
  void report_moved(host::PageRange pages, std::uint64_t to);
  void report_set_aside(host::PageRange pages, std::uint64_t to);
  void report_protected(host::PageRange pages);
  void report_lost(host::PageRange pages);

  // Outside a hold, once the pages that are about to be cut off the end of a file have been copied.
  void report_truncation(host::FilePages cut);

  // A hint for mmap, far from the program's own mappings, so that those fall where they would without us.
  std::uint64_t place_aside() const;

 private:
  std::uint64_t saved_signals_ = 0;
};

}  // namespace cnuas::rdma::preload
