#pragma once

#include <cstdint>

namespace cnuas::rdma::preload {

// Whether Linux could pin this memory for an adapter. The lab cannot tell: it may write to read-only pages.
bool is_mapped(std::uint64_t start, std::uint64_t length, bool writable);

}  // namespace cnuas::rdma::preload
