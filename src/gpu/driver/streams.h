// Streams and their calls to the host, with the checks that the driver API and the runtime share.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

void create_stream(cudaStream_t* stream, unsigned flags);
void priority_range(int* least, int* greatest);
void stream_flags(cudaStream_t stream, unsigned* flags);
void stream_priority(cudaStream_t stream, int* priority);
void destroy_stream(cudaStream_t stream);
void query_stream(cudaStream_t stream);
void synchronize_stream(cudaStream_t stream);
void add_callback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags);
void call_host(cudaStream_t stream, cudaHostFn_t function, void* data);

}  // namespace cnuas::gpu::driver
