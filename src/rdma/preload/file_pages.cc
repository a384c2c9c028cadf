#include "rdma/preload/file_pages.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <cstdio>

#include "rdma/preload/mappings.h"
#include "rdma/preload/memory_link.h"
#include "rdma/preload/page_set.h"
#include "rdma/preload/raw_call.h"

namespace cnuas::rdma::preload {
namespace {

using host::PageRange;

// A turn on the link is the lock for changing it.
constinit PageSet file_pages;

// These give an O_PATH descriptor, since closing any other would release the program's locks on the file. A
// negative number means that there is none.

std::int64_t open_if_same(std::int64_t directory, const char* name, host::FileId file) {
  struct stat status;
  const bool is_same = raw_call(SYS_newfstatat, directory, name, &status, 0) == 0 &&
                       S_ISREG(status.st_mode) && file == host::FileId{status.st_dev, status.st_ino};
  return is_same ? raw_call(SYS_openat, directory, name, O_PATH | O_CLOEXEC) : -ENOENT;
}

std::int64_t open_by_name(const Mapping& mapping) {
  std::array<char, 64> link;
  std::snprintf(link.data(), link.size(), "/proc/self/map_files/%" PRIx64 "-%" PRIx64, mapping.pages.start,
                mapping.pages.end);
  std::array<char, PATH_MAX> path{};
  struct stat status;
  if (raw_call(SYS_readlink, link.data(), path.data(), path.size() - 1) < 0 ||
      raw_call(SYS_stat, path.data(), &status) != 0)
    return -ENOENT;
  // On Btrfs and overlayfs, stat gives another device than the list of mappings does.
  return open_if_same(AT_FDCWD, path.data(), {status.st_dev, mapping.file.inode});
}

std::int64_t open_by_descriptor(host::FileId file) {
  const std::int64_t directory = raw_call(SYS_open, "/proc/thread-self/fd", O_RDONLY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 2048> entries;
  std::int64_t found = -ENOENT;
  while (found < 0) {
    const std::int64_t size = raw_call(SYS_getdents64, directory, entries.data(), entries.size());
    if (size <= 0) break;
    for (std::int64_t at = 0; at < size && found < 0;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      found = open_if_same(directory, entry->d_name, file);
      at += entry->d_reclen;
    }
  }
  raw_call(SYS_close, directory);
  return found;
}

// A private copy of a huge page would use up one of the few that there are.
bool has_huge_pages(std::int64_t fd) {
  struct statfs system;
  return raw_call(SYS_fstatfs, fd, &system) == 0 && system.f_type == HUGETLBFS_MAGIC;
}

void show_file(OpenFile& device, std::uint32_t region_handle, const Mapping& mapping, PageRange pages) {
  std::int64_t found = open_by_name(mapping);
  if (found < 0) found = open_by_descriptor(mapping.file);
  if (found < 0) return;
  const int fd = static_cast<int>(found);
  const host::FilePages body{mapping.file, mapping.offsets_of(pages)};
  if (!has_huge_pages(fd)) {
    call(device, {.request = {.call = host::Call::kWatchFile, .argument = region_handle},
                  .body = {reinterpret_cast<const char*>(&body), sizeof body},
                  .descriptors = {&fd, 1}});
  }
  raw_call(SYS_close, fd);
}

}  // namespace

void note_all_mapped_files() {
  Mappings mappings;
  for (std::uint64_t at = 0; const std::optional<Mapping> mapping = mappings.next_above(at);) {
    at = mapping->pages.end;
    if (mapping->has_file()) note_mapped_file(mapping->pages);
  }
}

void note_mapped_file(PageRange pages) {
  const MemoryLink turn;
  file_pages.add(pages);
}

bool may_have_mapped_file(PageRange pages) { return file_pages.may_have_any_of(pages); }

void show_files_to_lab(OpenFile& device, std::uint32_t region_handle, PageRange pages) {
  Mappings mappings;
  while (!pages.empty()) {
    const std::optional<Mapping> mapping = mappings.next_above(pages.start);
    if (!mapping) return;
    const PageRange part{pages.start, std::min(pages.end, mapping->pages.end)};
    pages.start = part.end;
    if (mapping->has_file()) {
      show_file(device, region_handle, *mapping, part);
    } else {
      const MemoryLink turn;
      file_pages.remove(part);
    }
  }
}

}  // namespace cnuas::rdma::preload
