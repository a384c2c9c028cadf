#include "pci/guest_memory.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

namespace cnuas::pci {
namespace {

std::shared_ptr<void> own_mapping(void* start, std::size_t size) {
  if (start == MAP_FAILED) return nullptr;
  return {start, [size](void* mapping) { munmap(mapping, size); }};
}

}  // namespace

struct GuestMemory::File {
  dev_t device = 0;
  ino_t inode = 0;
  std::uint64_t size = 0;
  std::shared_ptr<void> mapping;
};

std::shared_ptr<GuestMemory::File> GuestMemory::map(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return nullptr;
  for (const std::shared_ptr<File>& file : files_) {
    if (file->device == status.st_dev && file->inode == status.st_ino) return file;
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  auto mapping = own_mapping(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), size);
  if (!mapping) return nullptr;
  madvise(mapping.get(), size, MADV_DONTDUMP);
  return files_.emplace_back(std::make_shared<File>(File{status.st_dev, status.st_ino, size, mapping}));
}

bool GuestMemory::add(Range range, int fd, std::uint64_t file_offset) {
  std::shared_ptr<File> file = map(fd);
  if (!file || file_offset > file->size || range.length > file->size - file_offset) return false;
  if (range.length > ~range.address || (range.address | file_offset) % kPageSize != 0) return false;
  std::uint8_t* bytes = static_cast<std::uint8_t*>(file->mapping.get()) + file_offset;
  regions_.push_back({range, bytes, std::move(file)});
  return true;
}

void GuestMemory::remove(Range range) {
  std::erase_if(regions_, [&](const Region& region) {
    return region.range.address - range.address < range.length ||
           range.address - region.range.address < region.range.length;
  });
}

const GuestMemory::Region* GuestMemory::find(std::uint64_t address) const {
  for (const Region& region : regions_) {
    if (address - region.range.address < region.range.length) return &region;
  }
  return nullptr;
}

MutableBytes GuestMemory::prefix(Range range) const {
  const Region* region = find(range.address);
  if (region == nullptr) return {};
  const std::uint64_t offset = range.address - region->range.address;
  return {region->bytes + offset, std::min(range.length, region->range.length - offset)};
}

bool GuestMemory::read(std::uint64_t address, MutableBytes to) const {
  const Bytes from = prefix({address, to.size()});
  if (from.size() != to.size()) return false;
  std::ranges::copy(from, to.begin());
  return true;
}

bool GuestMemory::write(std::uint64_t address, Bytes from) const {
  const MutableBytes to = prefix({address, from.size()});
  if (to.size() != from.size()) return false;
  std::ranges::copy(from, to.begin());
  return true;
}

View GuestMemory::view(std::span<const Range> pages) const {
  std::size_t size = 0;
  for (const Range& range : pages) {
    const bool whole_pages = range.length != 0 && (range.address | range.length) % kPageSize == 0;
    if (!whole_pages || prefix(range).size() != range.length) return {};
    size += range.length;
  }
  if (pages.size() == 1) return {prefix(pages.front()), find(pages.front().address)->file};

  auto owner = own_mapping(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
  if (!owner) return {};
  auto* const start = static_cast<std::uint8_t*>(owner.get());
  std::uint8_t* next = start;
  for (const Range& range : pages) {
    // With an old size of 0, this maps shared pages a second time.
    if (mremap(prefix(range).data(), 0, range.length, MREMAP_MAYMOVE | MREMAP_FIXED, next) == MAP_FAILED)
      return {};
    next += range.length;
  }
  return {{start, size}, std::move(owner)};
}

}  // namespace cnuas::pci
