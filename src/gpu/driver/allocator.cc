#include "gpu/driver/allocator.h"

#include <algorithm>

namespace cnuas::gpu::driver {
namespace {

// A cudaFreeAsync that its stream has not got to.
struct PendingFree {
  Allocation allocation;
  std::uint64_t number = 0;  // tells it from a later one of the same block
  Mark mark;                 // empty for the moment that it takes to queue
};

struct PendingFrees {
  std::mutex mutex;
  std::map<std::uint64_t, PendingFree> by_address;
  std::uint64_t count = 0;
};

PendingFrees& pending() {
  static PendingFrees& only = *new PendingFrees;
  return only;
}

// A loop that allocates and frees may run far ahead of its stream, and must not need more memory for that.
// Only the same size will do, so that bounds stay exact.
std::optional<Allocation> take_back(const Stream& stream, std::uint64_t bytes,
                                    const std::shared_ptr<Pool>& pool) {
  const std::lock_guard lock(pending().mutex);
  auto& frees = pending().by_address;
  const auto found = std::find_if(frees.begin(), frees.end(), [&](const auto& entry) {
    const PendingFree& free = entry.second;
    return free.mark.queue == stream.queue && free.allocation.bytes == bytes && free.allocation.pool == pool;
  });
  if (found == frees.end()) return std::nullopt;
  return frees.extract(found).mapped().allocation;
}

// False if there is none to wait for.
bool wait_for_a_free(const Session& session) {
  std::unique_lock lock(pending().mutex);
  const PendingFree* oldest = nullptr;
  for (const auto& [address, free] : pending().by_address) {
    if (ordinal_of(free.allocation.context) == session.ordinal() &&
        (oldest == nullptr || free.number < oldest->number))
      oldest = &free;
  }
  if (oldest == nullptr) return false;
  const Mark mark = oldest->mark;
  lock.unlock();
  mark.wait();
  return true;
}

void* allocate(Session& session, std::uint64_t bytes, const std::shared_ptr<Pool>& pool) {
  for (bool is_last_try = false;;) {
    try {
      const std::uint64_t address = session.device().allocate(bytes);
      the_driver().add({address, bytes, cudaMemoryTypeDevice, session.context(), nullptr, false, pool});
      return reinterpret_cast<void*>(address);
    } catch (const DeviceError& error) {
      if (error.status() != Status::kOutOfMemory || is_last_try) throw;
      // Even with none pending, one may have ended since the failure.
      is_last_try = !wait_for_a_free(session);
    }
  }
}

}  // namespace

void* allocate_on_device(Session& session, std::uint64_t bytes) { return allocate(session, bytes, nullptr); }

const std::shared_ptr<Pool>& default_pool(int ordinal) {
  static const auto& pools = *[] {
    auto* made = new std::vector<std::shared_ptr<Pool>>;
    while (made->size() < kMaxDevices) made->push_back(std::make_shared<Pool>(made->size()));
    return made;
  }();
  return pools.at(ordinal);
}

void* allocate_in_stream(const Stream& stream, std::uint64_t bytes, const std::shared_ptr<Pool>& pool) {
  const std::optional<Allocation> reused = take_back(stream, bytes, pool);
  const auto owner =
      stream.session->ordinal() == pool->ordinal ? stream.session : the_driver().session(pool->ordinal);
  void* memory = reused ? reinterpret_cast<void*>(reused->address) : allocate(*owner, bytes, pool);
  const std::uint64_t used = pool->used += bytes;
  for (std::uint64_t most = pool->most_used;
       most < used && !pool->most_used.compare_exchange_weak(most, used);)
    continue;
  return memory;
}

void free_in_stream(const Stream& stream, const Allocation& allocation) {
  if (allocation.pool) allocation.pool->used -= allocation.bytes;
  std::unique_lock lock(pending().mutex);
  const std::uint64_t number = ++pending().count;
  pending().by_address[allocation.address] = {allocation, number};
  lock.unlock();
  const auto if_still_pending = [address = allocation.address, number](const auto& act) {
    const std::lock_guard held(pending().mutex);
    const auto found = pending().by_address.find(address);
    if (found != pending().by_address.end() && found->second.number == number) act(found);
  };
  const auto command = [if_still_pending] {
    if_still_pending(
        [](auto found) { the_driver().remove(pending().by_address.extract(found).mapped().allocation); });
  };
  const Mark mark = stream.session->submit(stream, Cleanup{command});
  if_still_pending([&](auto found) { found->second.mark = mark; });
}

bool is_being_freed(const Allocation& allocation) {
  const std::lock_guard lock(pending().mutex);
  return pending().by_address.contains(allocation.address);
}

}  // namespace cnuas::gpu::driver
