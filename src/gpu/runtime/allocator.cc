#include "gpu/runtime/allocator.h"

#include <algorithm>

namespace cnuas::gpu::runtime {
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
std::optional<Allocation> take_back(const Stream& stream, std::uint64_t bytes) {
  const std::lock_guard lock(pending().mutex);
  auto& frees = pending().by_address;
  const auto found = std::find_if(frees.begin(), frees.end(), [&](const auto& entry) {
    const PendingFree& free = entry.second;
    return free.mark.queue == stream.queue && free.allocation.bytes == bytes &&
           free.allocation.is_stream_ordered && free.allocation.ordinal == stream.session->ordinal();
  });
  if (found == frees.end()) return std::nullopt;
  return frees.extract(found).mapped().allocation;
}

// False if there is none to wait for.
bool wait_for_a_free(const Session& session) {
  std::unique_lock lock(pending().mutex);
  const PendingFree* oldest = nullptr;
  for (const auto& [address, free] : pending().by_address) {
    if (free.allocation.ordinal == session.ordinal() && (oldest == nullptr || free.number < oldest->number))
      oldest = &free;
  }
  if (oldest == nullptr) return false;
  const Mark mark = oldest->mark;
  lock.unlock();
  mark.wait();
  return true;
}

void* allocate(Session& session, std::uint64_t bytes, bool is_stream_ordered) {
  for (bool is_last_try = false;;) {
    try {
      const std::uint64_t address = session.device().allocate(bytes);
      the_runtime().add(
          {address, bytes, cudaMemoryTypeDevice, session.ordinal(), nullptr, false, is_stream_ordered});
      return reinterpret_cast<void*>(address);
    } catch (const DeviceError& error) {
      if (error.status() != Status::kOutOfMemory || is_last_try) throw;
      // Even with none pending, one may have ended since the failure.
      is_last_try = !wait_for_a_free(session);
    }
  }
}

}  // namespace

void* allocate_on_device(Session& session, std::uint64_t bytes) { return allocate(session, bytes, false); }

void* allocate_in_stream(const Stream& stream, std::uint64_t bytes) {
  if (const std::optional<Allocation> reused = take_back(stream, bytes))
    return reinterpret_cast<void*>(reused->address);
  return allocate(*stream.session, bytes, true);
}

void free_in_stream(const Stream& stream, const Allocation& allocation) {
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
        [](auto found) { the_runtime().remove(pending().by_address.extract(found).mapped().allocation); });
  };
  const Mark mark = stream.session->submit(stream, command, true);
  if_still_pending([&](auto found) { found->second.mark = mark; });
}

bool is_being_freed(const Allocation& allocation) {
  const std::lock_guard lock(pending().mutex);
  return pending().by_address.contains(allocation.address);
}

}  // namespace cnuas::gpu::runtime
