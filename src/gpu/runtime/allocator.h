// Makes and frees device memory, at once or in a stream's order.
#pragma once

#include "gpu/runtime/runtime.h"

namespace cnuas::gpu::runtime {

void* allocate_on_device(Session& session, std::uint64_t bytes);
// The memory is taken at once, though the program may use it only in the stream's order.
void* allocate_in_stream(const Stream& stream, std::uint64_t bytes);
// It stays until the stream gets here.
void free_in_stream(const Stream& stream, const Allocation& allocation);
bool is_being_freed(const Allocation& allocation);

}  // namespace cnuas::gpu::runtime
