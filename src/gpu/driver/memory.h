// Each kind of allocation, with the checks that the driver API and the runtime share.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

void allocate(void** pointer, size_t bytes);
void allocate_async(void** pointer, size_t bytes, cudaStream_t stream,
                    const std::shared_ptr<Pool>& pool = nullptr);
void allocate_pitched(void** pointer, size_t* pitch, size_t width, size_t height);
void allocate_managed(void** pointer, size_t bytes, unsigned flags);
void allocate_pinned(void** pointer, size_t bytes, unsigned flags);
void register_host(void* pointer, size_t bytes, unsigned flags);
void unregister_host(void* pointer);
void free_device(void* pointer);
void free_async(void* pointer, cudaStream_t stream);
void free_pinned(void* pointer);
void find_pinned(void** on_device, void* on_host, unsigned flags);
void measure_memory(size_t* free_bytes, size_t* total_bytes);
void describe_pointer(cudaPointerAttributes* attributes, const void* pointer);

// Waits for the work that may be using it, except where CUDA leaves that to the program.
void release(const Allocation& allocation);

}  // namespace cnuas::gpu::driver
