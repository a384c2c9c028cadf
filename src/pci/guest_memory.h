// A guest's RAM, by guest-physical address. Every access is checked against what QEMU has handed over.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.h"

namespace cnuas::pci {

struct Range {
  std::uint64_t address = 0;
  std::uint64_t length = 0;
};

// Guest memory that stays mapped for as long as this is held, whatever happens to the guest.
struct View {
  MutableBytes bytes;
  std::shared_ptr<void> owner;
};

class GuestMemory {
 public:
  // False if the file cannot be mapped or is too short. The descriptor is not kept.
  bool add(Range range, int fd, std::uint64_t file_offset);
  // Takes away each region that the range touches.
  void remove(Range range);
  // Takes away every region. Files stay mapped, since QEMU names the same ones again and again.
  void clear() { regions_.clear(); }

  // As many of the bytes as lie together from the first on; none if that is not RAM. They are valid until
  // the event loop's next turn, and the guest may change them at any time.
  MutableBytes prefix(Range range) const;
  // False, with nothing copied, unless all the bytes lie in one region.
  bool read(std::uint64_t address, MutableBytes to) const;
  bool write(std::uint64_t address, Bytes from) const;

  // Whole pages, laid end to end; empty if any is not RAM. Each range costs one of the process's limited
  // mappings, unless there is only one.
  View view(std::span<const Range> pages) const;

  static constexpr std::uint64_t kPageSize = 4096;

 private:
  struct File;
  struct Region {
    Range range;
    std::uint8_t* bytes = nullptr;
    std::shared_ptr<File> file;
  };

  std::shared_ptr<File> map(int fd);
  const Region* find(std::uint64_t address) const;

  std::vector<std::shared_ptr<File>> files_;
  std::vector<Region> regions_;
};

}  // namespace cnuas::pci
