// Lets kernels reach the memory of another of the blade's devices, or of another of its processes.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

bool can_access_peer(int ordinal, int peer);
// The current context gains or loses the memory of the other.
void enable_peer_access(int context, unsigned flags);
void disable_peer_access(int context);

using IpcHandle = std::span<char, CUDA_IPC_HANDLE_SIZE>;
bool can_be_exported(const Allocation& allocation);
void export_to_processes(IpcHandle handle, const void* pointer);
void* import_from_process(IpcHandle handle, unsigned flags);
void close_imported(const void* pointer);

}  // namespace cnuas::gpu::driver
