#include "gpu/driver/sharing.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "gpu/driver/memory.h"
#include "gpu/driver/peers.h"

namespace cnuas::gpu::driver {
namespace {

// What an IPC handle holds.
struct Exported {
  std::uint64_t key, bytes;
  pid_t process;
};

// A context that opens a handle twice gets one address, and must close it twice.
struct Imports {
  struct Import {
    int context;
    std::uint64_t key;
    unsigned times_opened;
  };

  std::mutex mutex;
  std::map<const void*, Import> by_address;
};

Imports& imports() {
  static Imports& only = *new Imports;
  return only;
}

}  // namespace

bool can_access_peer(int ordinal, int peer) {
  the_driver().device(peer);
  return the_driver().device(ordinal).has_peer_access() && ordinal != peer;
}

void enable_peer_access(int context, unsigned flags) {
  check_flags(flags, 0);
  if (context == Driver::current_context()) refuse(cudaErrorInvalidDevice, "a device is not its own peer");
  if (!the_driver().device(ordinal_of(context)).has_peer_access()) refuse(cudaErrorPeerAccessUnsupported);
  if (!the_driver().set_peer_access(Driver::current_context(), context, true))
    refuse(cudaErrorPeerAccessAlreadyEnabled);
}

void disable_peer_access(int context) {
  if (!the_driver().set_peer_access(Driver::current_context(), context, false))
    refuse(cudaErrorPeerAccessNotEnabled);
}

bool can_be_exported(const Allocation& allocation) {
  return allocation.type == cudaMemoryTypeDevice && !allocation.is_variable && !allocation.pool &&
         !allocation.is_imported && the_driver().device(ordinal_of(allocation.context)).back_end == "blade";
}

void export_to_processes(IpcHandle handle, const void* pointer) {
  const Allocation allocation = device_allocation(address_of(pointer), 1);
  const std::uint64_t key = the_driver().session(allocation.context)->device().share(allocation.address);
  if (!can_be_exported(allocation))
    refuse(cudaErrorInvalidValue, "only memory from cudaMalloc has an IPC handle");
  Exported exported;
  // Programs compare handles, so the padding must be the same each time too.
  std::memset(&exported, 0, sizeof exported);
  exported.key = key, exported.bytes = allocation.bytes, exported.process = getpid();
  std::ranges::fill(handle, 0);
  std::memcpy(handle.data(), &exported, sizeof exported);
}

void* import_from_process(IpcHandle handle, unsigned flags) {
  const std::shared_ptr<Session> session = the_driver().session();
  if (flags != cudaIpcMemLazyEnablePeerAccess)
    refuse(cudaErrorInvalidValue, "the flags must be cudaIpcMemLazyEnablePeerAccess");
  Exported exported{};
  std::memcpy(&exported, handle.data(), sizeof exported);
  if (exported.process == getpid())
    refuse(cudaErrorDeviceUninitialized, "a process cannot open its own IPC handle");
  const std::lock_guard lock(imports().mutex);
  for (auto& [address, import] : imports().by_address) {
    // A reset ends an import.
    if (import.context == session->context() && import.key == exported.key &&
        the_driver().allocation_at(address).is_imported) {
      ++import.times_opened;
      return const_cast<void*>(address);
    }
  }
  const std::uint64_t address = session->device().open_shared(exported.key, exported.bytes);
  the_driver().add({.address = address,
                    .bytes = exported.bytes,
                    .type = cudaMemoryTypeDevice,
                    .context = session->context(),
                    .is_imported = true});
  imports().by_address[reinterpret_cast<void*>(address)] = {session->context(), exported.key, 1};
  return reinterpret_cast<void*>(address);
}

void close_imported(const void* pointer) {
  const Allocation allocation = the_driver().allocation_at(pointer);
  std::unique_lock lock(imports().mutex);
  const auto found = imports().by_address.find(pointer);
  if (found == imports().by_address.end() || !allocation.is_imported)
    refuse(cudaErrorInvalidValue,
           fmt::format("{} did not come from cudaIpcOpenMemHandle, or has been closed", pointer));
  if (--found->second.times_opened != 0) return;
  imports().by_address.erase(found);
  lock.unlock();
  release(allocation);
}

}  // namespace cnuas::gpu::driver
