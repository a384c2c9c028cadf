// Streams and events.
#include "gpu/driver/events.h"
#include "gpu/driver/streams.h"
#include "gpu/runtime/boundary.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api([&] { create_stream(stream, flags); });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

// CUDA clamps a priority to the device's range, and ours has only 0.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return api([&] { priority_range(least, greatest); });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return api([&] { stream_flags(stream, flags); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return api([&] { stream_priority(stream, priority); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api([&] { destroy_stream(stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return api([&] { query_stream(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&] { synchronize_stream(stream); });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return api([&] { add_callback(stream, callback, data, flags); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return api([&] { call_host(stream, function, data); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api([&] { create_event(event, flags); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&] { destroy_event(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&] { record_event(event, stream); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return api([&] { wait_for_event(stream, event, flags); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return api([&] { query_event(event); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&] { synchronize_event(event); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api([&] { time_between(milliseconds, start, end); });
}
