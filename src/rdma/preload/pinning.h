// Makes registered pages behave as if Linux had pinned them, whatever the program does to their addresses.
#pragma once

#include <array>
#include <optional>

#include "rdma/preload/raw_call.h"

namespace cnuas::rdma::preload {

inline constexpr auto kCallsThatChangeMappings = std::to_array<std::uint32_t>(
    {SYS_munmap, SYS_mmap, SYS_mremap, SYS_madvise, SYS_process_madvise, SYS_mprotect, SYS_pkey_mprotect,
     SYS_brk, SYS_shmat, SYS_shmdt, SYS_remap_file_pages, SYS_ftruncate, SYS_truncate, SYS_fallocate,
     SYS_openat, SYS_creat});

// Comes before any system call that has been diverted. It gives the result if it has made the call itself.
std::optional<std::int64_t> keep_pinned_pages(const RawCall& call);

}  // namespace cnuas::rdma::preload
