// Diverts the system calls that change a process's mappings to keep_pinned_pages().
//
// Interposing munmap and the like is not enough. free, realloc, heap trimming and dlclose make those calls
// from inside libc, a sanitizer's allocator makes its own, and only they know when. Nor can we guess, since
// registration caches count on freed memory keeping its pages until it really is unmapped. So we rewrite the
// instruction before each `syscall`, which costs malloc and free nothing.
//
// UCX, libfabric and Open MPI overwrite the start of those same functions with a jump to their own, which end
// in syscall(2). That is diverted too, so we are beneath them in whichever order we come.
#pragma once

#include "rdma/preload/raw_call.h"

namespace cnuas::rdma::preload {

// libc and the loader are done as the shim is loaded. This adds the allocator, UCX's hooks and each further
// libc that dlmopen has brought, whenever a library has been loaded since the last time. It gives null, or
// what has kept any from being done. One thread at a time may call it.
const char* divert_mapping_calls();

// For the mmap of a file that has just been made, at `address`: if that is the code of a further libc, which
// has not run yet, this does it. False if it cannot.
bool divert_if_libc(const RawCall& mmap, std::uint64_t address);

}  // namespace cnuas::rdma::preload
