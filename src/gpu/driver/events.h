// Events. Each belongs to the context that was current at its making.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

void create_event(cudaEvent_t* event, unsigned flags);
void destroy_event(cudaEvent_t event);
void record_event(cudaEvent_t event, cudaStream_t stream);
void wait_for_event(cudaStream_t stream, cudaEvent_t event, unsigned flags);
void record_event(cudaEvent_t event, const Stream& stream);
void wait_for_event(const Stream& stream, cudaEvent_t event);
void query_event(cudaEvent_t event);
void synchronize_event(cudaEvent_t event);
void time_between(float* milliseconds, cudaEvent_t start, cudaEvent_t end);

}  // namespace cnuas::gpu::driver
