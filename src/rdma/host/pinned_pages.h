// Which of a process's pages are registered, and where each of them is now.
#pragma once

#include <map>
#include <vector>

#include "rdma/host/memory_protocol.h"
#include "rdma/nic/address_space.h"

namespace cnuas::rdma::host {

// A region knows its pages by *bus addresses*, which stay the same when the pages move and are never used
// again. Regions that share a page share its bus address.
class PinnedPages {
 public:
  struct Place {
    Extent bytes;  // in the process
    bool is_protected = false;
    bool is_lost = false;
    bool is_borrowed = false;
  };

  // Both give the bus addresses of those bytes, which must lie below kEndOfAddresses.
  std::vector<Extent> pin(Extent bytes);
  // For an accelerator's memory. Its driver takes that back from the adapter, so nothing is to follow it.
  std::vector<Extent> borrow(Extent bytes);
  void unpin(std::span<const Extent> bus);

  // Where the first bytes of `bus` are: as many as lie together.
  Place locate(Extent bus) const;
  // The first pinned pages among those, as many as lie together.
  PageRange first_pinned(PageRange pages) const;

  // What has become of whichever of `pages` are pinned. `to` is where their start has gone.
  void move(PageRange pages, std::uint64_t to);
  void set_aside(PageRange pages, std::uint64_t to);
  void protect(PageRange pages);
  void lose(PageRange pages);

  // Pages that were set aside and have lost their last pin, or an empty range. Each is given once.
  PageRange take_unused();
  // The process has closed its devices: all is lost, and all that was set aside is unused.
  void abandon();

 private:
  struct Run {
    std::uint64_t length = 0;
    std::uint64_t address = 0;
    std::uint32_t pins = 0;
    bool is_aside = false;
    bool is_protected = false;
    bool is_lost = false;
    bool is_borrowed = false;
  };
  using Runs = std::map<std::uint64_t, Run>;
  using Index = std::map<std::uint64_t, Runs::iterator>;

  void require_bus_addresses() const;
  Runs::iterator add_run(PageRange pages);
  void split_at(std::uint64_t address);
  // Takes the runs among `pages` out of the index, after splitting those that cross its ends.
  std::vector<Runs::iterator> take_out(PageRange pages);

  Runs by_bus_;
  Index by_address_;  // all but those that are lost or borrowed
  std::uint64_t next_bus_ = kPageSize;
  std::vector<PageRange> unused_;
};

}  // namespace cnuas::rdma::host
