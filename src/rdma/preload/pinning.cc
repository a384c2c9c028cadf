// Nothing here calls libc (see raw_call.h). A call that Linux will refuse must change nothing, so each is
// first checked as Linux checks it.
#include "rdma/preload/pinning.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>

#include <algorithm>
#include <span>

#include "os/device_memory.h"
#include "rdma/preload/call_sites.h"
#include "rdma/preload/file_cuts.h"
#include "rdma/preload/file_pages.h"
#include "rdma/preload/mappings.h"
#include "rdma/preload/memory_link.h"
#include "rdma/preload/page_set.h"

// The end of the heap. Those who replace libc's brk keep it true as well.
extern "C" void* __curbrk;

namespace cnuas::rdma::preload {
namespace {

using host::kPageSize;
using host::PageRange;
using Outcome = std::optional<std::int64_t>;

constexpr int kInstallGuard = 102;  // MADV_GUARD_INSTALL, of Linux 6.13

// Empty if Linux refuses such a range.
PageRange pages_at(std::uint64_t address, std::uint64_t length) {
  const PageRange pages = PageRange::covering(address, length);
  return address % kPageSize == 0 && pages.end <= kEndOfUserAddresses ? pages : PageRange{};
}

bool is_all_mapped(PageRange pages) {
  return raw_call(SYS_msync, pages.start, pages.length(), MS_ASYNC) == 0;
}

// Those before the first that mlock holds, where MADV_DONTNEED stops.
PageRange unlocked_start_of(PageRange pages) {
  const auto has_locked = [&](std::uint64_t end) {
    return raw_call(SYS_msync, pages.start, end - pages.start, MS_INVALIDATE) == -EBUSY;
  };
  if (!has_locked(pages.end)) return pages;
  std::uint64_t unlocked = pages.start;
  while (pages.end - unlocked > kPageSize) {
    const std::uint64_t middle = unlocked + (pages.end - unlocked) / kPageSize / 2 * kPageSize;
    (has_locked(middle) ? pages.end : unlocked) = middle;
  }
  return {pages.start, unlocked};
}

// The start of `pages`, as far as one mapping or one gap goes. A gap is neither shared nor readable.
Mapping first_mapping_in(PageRange pages) {
  const std::optional<Mapping> next = Mappings().next_above(pages.start);
  if (!next) return {.pages = pages};
  const bool is_gap = next->pages.start > pages.start;
  Mapping part = is_gap ? Mapping{} : *next;
  part.pages = {pages.start, std::min(is_gap ? next->pages.start : next->pages.end, pages.end)};
  return part;
}

// These two give the new address, or minus an errno.

// The old addresses stay mapped, so that no other thread is given them before the program's own call. A
// private mapping is left empty, and a shared one then has its pages at both addresses.
std::int64_t move_aside(const MemoryLink& link, PageRange pages) {
  return raw_call(SYS_mremap, pages.start, pages.length(), pages.length(), MREMAP_MAYMOVE | MREMAP_DONTUNMAP,
                  link.place_aside());
}

std::int64_t copy_aside(const MemoryLink& link, PageRange pages) {
  const std::int64_t copy = raw_call(SYS_mmap, link.place_aside(), pages.length(), PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy < 0) return copy;
  // Unlike memcpy, this reports a page that cannot be read. It copies at most 2 GiB at a time.
  for (std::uint64_t done = 0; done < pages.length();) {
    const iovec from{reinterpret_cast<void*>(pages.start + done), pages.length() - done};
    const iovec to{reinterpret_cast<void*>(copy + done), from.iov_len};
    const std::int64_t copied = raw_call(SYS_process_vm_readv, raw_call(SYS_gettid), &to, 1, &from, 1, 0);
    if (copied <= 0) {
      raw_call(SYS_munmap, copy, pages.length());
      return -EFAULT;
    }
    done += copied;
  }
  return copy;
}

// `doomed` is all that the call will change. Pages that have landed in a gap of it are no safer than before.
void report(MemoryLink& link, PageRange pages, std::int64_t aside, PageRange doomed) {
  if (aside >= 0 && !doomed.overlaps(PageRange::covering(aside, pages.length())))
    return link.report_set_aside(pages, aside);
  if (aside >= 0) raw_call(SYS_munmap, aside, pages.length());
  link.report_lost(pages);
}

// `keep` deals with the start of the pinned pages that it is given, ends the hold, and says how far it has
// come.
template <typename Keep>
void for_each_pinned(PageRange pages, Keep keep) {
  if (!may_be_pinned(pages)) return;
  MemoryLink link;
  for (PageRange pinned = link.hold(pages); !pinned.empty(); pinned = link.hold(pages))
    pages.start = keep(link, pinned);
}

void set_aside(PageRange doomed) {
  for_each_pinned(doomed, [&](MemoryLink& link, PageRange pages) {
    std::int64_t aside = move_aside(link, pages);
    if (aside < 0) {
      // mremap takes one mapping at a time. It cannot do this at all for huge pages or under Valgrind, but
      // nobody else sees a private page, so a copy of that is as good.
      const Mapping mapping = first_mapping_in(pages);
      pages = mapping.pages;
      aside = move_aside(link, pages);
      if (aside < 0 && !mapping.is_shared) aside = copy_aside(link, pages);
    }
    report(link, pages, aside, doomed);
    return pages.end;
  });
}

bool is_any_pinned(PageRange pages) {
  bool found = false;
  for_each_pinned(pages, [&](MemoryLink& link, PageRange) {
    link.report_unchanged();
    found = true;
    return pages.end;
  });
  return found;
}

Outcome before_mmap(const RawCall& call) {
  const auto [address, length, rights, flags, fd, offset] = call.arguments;
  const PageRange pages = pages_at(address, length);
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != MAP_FIXED || !is_any_pinned(pages)) return std::nullopt;
  // Only Linux knows whether it will map that file, so it is tried elsewhere first.
  const std::int64_t trial =
      raw_call(SYS_mmap, 0, length, rights, flags & ~std::uint64_t{MAP_FIXED | MAP_POPULATE}, fd, offset);
  if (trial < 0 && trial != -ENOMEM) return trial;
  if (trial >= 0) raw_call(SYS_munmap, trial, length);
  set_aside(pages);
  return std::nullopt;
}

Outcome before_mremap(const RawCall& call) {
  const auto [address, old_length, new_length, flags, destination, unused] = call.arguments;
  const PageRange source = pages_at(address, old_length);
  const std::uint64_t wanted = pages_at(0, new_length).end;
  const PageRange target = (flags & MREMAP_FIXED) != 0 ? pages_at(destination, new_length) : PageRange{};
  if (!may_be_pinned(source) && !may_be_pinned(target)) return std::nullopt;
  const bool may_move = (flags & MREMAP_MAYMOVE) != 0;
  const bool is_refused = wanted == 0 || address % kPageSize != 0 || (flags != 0 && !may_move) ||
                          (flags & ~std::uint64_t{MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP}) != 0 ||
                          ((flags & MREMAP_FIXED) != 0 && (target.empty() || target.overlaps(source))) ||
                          ((flags & MREMAP_DONTUNMAP) != 0 && wanted != source.length()) ||
                          !is_all_mapped({address, address + kPageSize});
  if (is_refused) return std::nullopt;

  const PageRange kept{source.start, std::min(source.end, source.start + wanted)};
  set_aside(target);
  set_aside({kept.end, source.end});
  if (!may_move) return std::nullopt;
  MemoryLink link;
  if (link.hold(kept).empty()) return std::nullopt;
  const std::int64_t result = call.run();
  result < 0 ? link.report_unchanged() : link.report_moved(kept, result);
  return result;
}

Outcome map_file(const RawCall& call) {
  if (const Outcome refusal = before_mmap(call)) return refusal;
  const std::int64_t address = call.run();
  if (address < 0) return address;
  const PageRange pages = PageRange::covering(address, call.arguments[1]);
  note_mapped_file(pages);
  if (divert_if_libc(call, address)) return address;
  raw_call(SYS_munmap, pages.start, pages.length());
  return -EPERM;
}

Outcome remap(const RawCall& mremap) {
  const bool has_file =
      may_have_mapped_file(pages_at(mremap.arguments[0], std::max(mremap.arguments[1], kPageSize)));
  const Outcome made = before_mremap(mremap);
  if (!has_file) return made;
  const std::int64_t address = made ? *made : mremap.run();
  if (address >= 0) note_mapped_file(PageRange::covering(address, mremap.arguments[2]));
  return address;
}

// The file is about to lose those pages, at every address that has them, so the regions get copies.
void before_cutting(const FileCut& cut) {
  bool is_mapped = false;
  Mappings mappings;
  for (std::uint64_t at = 0; const std::optional<Mapping> mapping = mappings.next_above(at);) {
    at = mapping->pages.end;
    if (mapping->file != cut.file || !(mapping->is_shared || cut.takes_private_copies)) continue;
    is_mapped = true;
    for_each_pinned(mapping->addresses_of(cut.offsets), [](MemoryLink& link, PageRange pages) {
      report(link, pages, copy_aside(link, pages), {});
      return pages.end;
    });
  }
  if (is_mapped && cut.takes_private_copies) MemoryLink().report_truncation(cut);
}

// It punches a hole in each file, and stops at a mapping that is not shared.
void before_removing(PageRange pages) {
  Mappings mappings;
  while (const std::optional<Mapping> mapping = mappings.next_above(pages.start)) {
    if (pages.empty() || mapping->pages.start >= pages.end || !mapping->is_shared) return;
    before_cutting({{mapping->file, mapping->offsets_of(pages)}});
    pages.start = mapping->pages.end;
  }
}

bool discards(int advice) {
  return advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED || advice == kInstallGuard;
}

Outcome before_madvise(PageRange pages, int advice) {
  if (advice == MADV_REMOVE && !pages.empty()) before_removing(unlocked_start_of(pages));
  if (!(discards(advice) || advice == MADV_FREE) || !may_be_pinned(pages)) return std::nullopt;
  // With no pages, it fails only if this kernel lacks the advice.
  if (raw_call(SYS_madvise, pages.start, 0, advice) != 0) return std::nullopt;
  // Linux may drop such pages when it likes, but never pinned ones.
  if (advice == MADV_FREE) return is_any_pinned(pages) ? Outcome(0) : std::nullopt;
  if (advice != MADV_DONTNEED_LOCKED) pages = unlocked_start_of(pages);
  set_aside(pages);
  return std::nullopt;
}

// process_madvise is madvise for each of a list of ranges, as far as the first that fails.
Outcome advise_each(const RawCall& call) {
  const auto [process, list, count, raw_advice, flags, unused] = call.arguments;
  const int advice = static_cast<int>(raw_advice);
  if (!(discards(advice) || advice == MADV_FREE || advice == MADV_REMOVE) || count > UIO_MAXIOV)
    return std::nullopt;
  // Linux takes such advice only for the caller itself, and only since 6.13.
  if (raw_call(SYS_process_madvise, process, list, 0, advice, flags) != 0) return std::nullopt;
  // It reads and checks the list before it looks at the descriptor.
  const std::int64_t trial = raw_call(SYS_process_madvise, -1, list, count, advice, flags);
  if (trial != -EBADF) return trial;
  std::int64_t advised = 0;
  for (const iovec& range : std::span(reinterpret_cast<const iovec*>(list), count)) {
    const Outcome made =
        before_madvise(pages_at(reinterpret_cast<std::uint64_t>(range.iov_base), range.iov_len), advice);
    const std::int64_t result = made ? *made : raw_call(SYS_madvise, range.iov_base, range.iov_len, advice);
    if (result < 0) return advised != 0 ? advised : result;
    advised += static_cast<std::int64_t>(range.iov_len);
  }
  return advised;
}

// The program and the adapter go on sharing the pages. The lab can force its way into a private mapping, but
// cannot write to a shared one, so that gets a second address which keeps the old rights.
void before_mprotect(PageRange closing, std::uint64_t rights) {
  if ((rights & PROT_WRITE) != 0 && (rights & PROT_READ) != 0) return;
  if (!may_be_pinned_unprotected(closing)) return;
  for_each_pinned(closing, [&](MemoryLink& link, PageRange pages) {
    const Mapping mapping = first_mapping_in(pages);
    const std::int64_t alias = mapping.is_shared ? move_aside(link, mapping.pages) : -EINVAL;
    alias < 0 ? link.report_protected(mapping.pages) : report(link, mapping.pages, alias, closing);
    return mapping.pages.end;
  });
}

// Linux allows it only in a shared mapping, which loses nothing if the call then fails.
void before_remapping_file(PageRange pages) {
  if (may_be_pinned(pages) && first_mapping_in(pages).is_shared) set_aside(pages);
}

void before_brk(std::uint64_t end) {
  const PageRange released{pages_at(0, end).end, pages_at(0, reinterpret_cast<std::uint64_t>(__curbrk)).end};
  // An end below the heap, such as 0, only asks where it is.
  if (released.start != 0 && may_be_pinned(released) && is_all_mapped(released)) set_aside(released);
}

void before_shmat(std::uint64_t segment, std::uint64_t address, std::uint64_t flags) {
  shmid_ds status;
  if ((flags & SHM_REMAP) == 0 || address == 0 || raw_call(SYS_shmctl, segment, IPC_STAT, &status) != 0)
    return;
  set_aside(pages_at((flags & SHM_RND) != 0 ? address / kPageSize * kPageSize : address, status.shm_segsz));
}

// The segment may have been cut into several mappings, which Linux knows by their offsets.
void before_shmdt(std::uint64_t address) {
  Mappings mappings;
  for (std::uint64_t at = address; const std::optional<Mapping> mapping = mappings.next_above(at);) {
    if (mapping->is_system_v && mapping->origin() == address) set_aside(mapping->pages);
    at = mapping->pages.end;
  }
}

}  // namespace

Outcome keep_pinned_pages(const RawCall& call) {
  const std::uint64_t* argument = call.arguments;
  // After ibv_fork_init, libibverbs asks this for all that it registers. A child never gets device memory.
  if (call.number == SYS_madvise && os::may_be_device_pointer(argument[0]) &&
      (static_cast<int>(argument[2]) == MADV_DONTFORK || static_cast<int>(argument[2]) == MADV_DOFORK))
    return 0;
  if (!has_shared_memory()) return std::nullopt;
  switch (call.number) {
    case SYS_mmap: return (argument[3] & MAP_ANONYMOUS) != 0 ? before_mmap(call) : map_file(call);
    case SYS_mremap: return remap(call);
    case SYS_process_madvise: return advise_each(call);
    case SYS_madvise:
      return before_madvise(pages_at(argument[0], argument[1]), static_cast<int>(argument[2]));
    case SYS_munmap: set_aside(pages_at(argument[0], argument[1])); break;
    case SYS_mprotect:
    case SYS_pkey_mprotect: before_mprotect(pages_at(argument[0], argument[1]), argument[2]); break;
    case SYS_brk: before_brk(argument[0]); break;
    case SYS_shmat: before_shmat(argument[0], argument[1], argument[2]); break;
    case SYS_shmdt: before_shmdt(argument[0]); break;
    case SYS_remap_file_pages:
      before_remapping_file(
          pages_at(argument[0] / kPageSize * kPageSize, argument[1] / kPageSize * kPageSize));
      break;
    default:
      if (const std::optional<FileCut> cut = cut_made_by(call)) before_cutting(*cut);
  }
  return std::nullopt;
}

}  // namespace cnuas::rdma::preload
