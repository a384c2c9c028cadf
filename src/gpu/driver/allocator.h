// Makes and frees device memory, at once or in a stream's order.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

struct Pool {
  explicit Pool(int its_ordinal) : ordinal(its_ordinal) {}

  int ordinal;
  std::atomic<std::uint64_t> used = 0, most_used = 0;
  // These two are only kept, for the program to read back.
  std::atomic<std::uint64_t> release_threshold = 0;
  std::array<std::atomic<int>, 3> reuse_policies{1, 1, 1};
};
const std::shared_ptr<Pool>& default_pool(int ordinal);

void* allocate_on_device(Session& session, std::uint64_t bytes);
// The memory is taken at once, though the program may use it only in the stream's order.
void* allocate_in_stream(const Stream& stream, std::uint64_t bytes, const std::shared_ptr<Pool>& pool);
// It stays until the stream gets here.
void free_in_stream(const Stream& stream, const Allocation& allocation);
bool is_being_freed(const Allocation& allocation);

}  // namespace cnuas::gpu::driver
