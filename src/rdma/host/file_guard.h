// Makes a region fail once another process has cut its pages out of their file.
//
// Linux would leave the region its old pages. We could not have kept those, and if the file has grown again,
// the same addresses now reach new ones. Nothing announces a cut in time, but Linux discards every private
// copy of a page that is cut off. So we keep such a copy of the region's last page in each file, with a
// random word in it, and look for the word before each access. Regions on anonymous memory have no guard.
#pragma once

#include <list>

#include "rdma/host/process_memory.h"

namespace cnuas::rdma::host {

class FileGuard final : public AddressSpace {
 public:
  // Throws VerbError if the lab has too many.
  explicit FileGuard(std::shared_ptr<ProcessMemory> process);

  // `file` may be an O_PATH descriptor. A file that we cannot read or map is not watched.
  void watch(const os::Fd& file, FilePages pages);

  std::uint64_t read(std::span<const Extent> from, std::span<const iovec> to) override;
  std::uint64_t write(std::span<const Extent> to, std::span<const iovec> from) override;
  bool has_ended() const override { return process_->has_ended(); }
  const char* reason_for_fault() const override;

 private:
  class Canary {
   public:
    // It takes over the private mapping of `pages`.
    Canary(void* mapping, FilePages pages);
    Canary(const Canary&) = delete;
    ~Canary();

    bool is_alive() const;
    // The region's own process has copied the pages that it is about to cut off, so they need no watching.
    void retreat_from(FilePages cut);

   private:
    iovec place() const;
    void plant();

    char* mapping_;
    std::size_t length_;
    FilePages pages_;
    std::uint64_t word_ = 0;
  };

  bool is_whole();

  std::shared_ptr<ProcessMemory> process_;
  std::list<Canary> canaries_;
  bool is_cut_ = false;
  Subscription own_cuts_;
};

}  // namespace cnuas::rdma::host
