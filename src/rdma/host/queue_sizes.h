// What the commands that make queues have in common.
#pragma once

#include <netinet/in.h>
// After netinet/in.h, whose definitions the kernel's headers then leave alone.
#include <rdma/rdma_user_rxe.h>

#include <algorithm>
#include <bit>

#include "rdma/host/queue_memory.h"
#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::host {

inline std::uint32_t at_most(std::uint32_t limit, std::uint32_t wanted, const char* name) {
  if (wanted > limit) throw VerbError(EINVAL, "{} is {}, but the adapter's limit is {}", name, wanted, limit);
  return wanted;
}

// Rounded up as adapters do it and no further, so that a program which would overfill a real queue does so
// here.
inline std::uint32_t work_queue_depth(std::uint32_t limit, std::uint32_t wanted, const char* name) {
  return std::min(limit, std::bit_ceil(at_most(limit, wanted, name)));
}

// What the provider passes to mmap.
inline mminfo mapping_of(const QueueMemory::Block& block) {
  return {.offset = block->offset, .size = static_cast<std::uint32_t>(block->bytes.size())};
}

}  // namespace cnuas::rdma::host
