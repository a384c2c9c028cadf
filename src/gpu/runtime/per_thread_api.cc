// The twins that a file compiled with --default-stream per-thread calls. To them, the null stream is the
// calling thread's own.
#include "gpu/driver/driver.h"

using cnuas::gpu::driver::with_own_default_stream;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PER_THREAD(name, parameters, arguments)                                             \
  extern "C" __attribute__((visibility("default"))) decltype(name) __cnuasPerThread_##name; \
  cudaError_t __cnuasPerThread_##name parameters {                                          \
    return with_own_default_stream([&] { return name arguments; });                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

PER_THREAD(cudaMallocAsync, (void** pointer, size_t bytes, cudaStream_t stream), (pointer, bytes, stream))
PER_THREAD(cudaFreeAsync, (void* pointer, cudaStream_t stream), (pointer, stream))
PER_THREAD(cudaMemPrefetchAsync, (const void* pointer, size_t bytes, int device, cudaStream_t stream),
           (pointer, bytes, device, stream))
PER_THREAD(cudaStreamAttachMemAsync, (cudaStream_t stream, void* pointer, size_t bytes, unsigned flags),
           (stream, pointer, bytes, flags))
PER_THREAD(cudaMemcpy, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind),
           (to, from, bytes, kind))
PER_THREAD(cudaMemcpyAsync,
           (void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream),
           (to, from, bytes, kind, stream))
PER_THREAD(cudaMemcpyPeer, (void* to, int to_device, const void* from, int from_device, size_t bytes),
           (to, to_device, from, from_device, bytes))
PER_THREAD(cudaMemcpyPeerAsync,
           (void* to, int to_device, const void* from, int from_device, size_t bytes, cudaStream_t stream),
           (to, to_device, from, from_device, bytes, stream))
PER_THREAD(cudaMemcpy2D,
           (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
            cudaMemcpyKind kind),
           (to, to_pitch, from, from_pitch, width, height, kind))
PER_THREAD(cudaMemcpy2DAsync,
           (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
            cudaMemcpyKind kind, cudaStream_t stream),
           (to, to_pitch, from, from_pitch, width, height, kind, stream))
PER_THREAD(cudaMemcpy3D, (const cudaMemcpy3DParms* copy), (copy))
PER_THREAD(cudaMemcpy3DAsync, (const cudaMemcpy3DParms* copy, cudaStream_t stream), (copy, stream))
PER_THREAD(cudaMemset, (void* to, int value, size_t bytes), (to, value, bytes))
PER_THREAD(cudaMemsetAsync, (void* to, int value, size_t bytes, cudaStream_t stream),
           (to, value, bytes, stream))
PER_THREAD(cudaMemset2D, (void* to, size_t pitch, int value, size_t width, size_t height),
           (to, pitch, value, width, height))
PER_THREAD(cudaMemset2DAsync,
           (void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream),
           (to, pitch, value, width, height, stream))
PER_THREAD(cudaMemset3D, (cudaPitchedPtr to, int value, cudaExtent extent), (to, value, extent))
PER_THREAD(cudaMemcpyToSymbol,
           (const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind),
           (symbol, from, bytes, offset, kind))
PER_THREAD(cudaMemcpyFromSymbol,
           (void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind),
           (to, symbol, bytes, offset, kind))
PER_THREAD(cudaMemcpyToSymbolAsync,
           (const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind,
            cudaStream_t stream),
           (symbol, from, bytes, offset, kind, stream))
PER_THREAD(cudaMemcpyFromSymbolAsync,
           (void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
            cudaStream_t stream),
           (to, symbol, bytes, offset, kind, stream))
PER_THREAD(cudaStreamQuery, (cudaStream_t stream), (stream))
PER_THREAD(cudaStreamSynchronize, (cudaStream_t stream), (stream))
PER_THREAD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
           (stream, event, flags))
PER_THREAD(cudaStreamAddCallback,
           (cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags),
           (stream, callback, data, flags))
PER_THREAD(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void* data),
           (stream, function, data))
PER_THREAD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), (event, stream))
PER_THREAD(cudaLaunchKernel,
           (const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
            cudaStream_t stream),
           (kernel, grid, block, arguments, shared_bytes, stream))
PER_THREAD(cudaLaunchCooperativeKernel,
           (const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
            cudaStream_t stream),
           (kernel, grid, block, arguments, shared_bytes, stream))
PER_THREAD(cudaMallocFromPoolAsync, (void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream),
           (pointer, bytes, pool, stream))
PER_THREAD(cudaGetDriverEntryPoint,
           (const char* name, void** function, unsigned long long flags,
            cudaDriverEntryPointQueryResult* result),
           (name, function, flags, result))
PER_THREAD(cudaStreamBeginCapture, (cudaStream_t stream, cudaStreamCaptureMode mode), (stream, mode))
PER_THREAD(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t* graph), (stream, graph))
PER_THREAD(cudaStreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus* status), (stream, status))
PER_THREAD(cudaStreamGetCaptureInfo_v2,
           (cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id, cudaGraph_t* graph,
            const cudaGraphNode_t** nodes, size_t* count),
           (stream, status, id, graph, nodes, count))
PER_THREAD(cudaStreamUpdateCaptureDependencies,
           (cudaStream_t stream, cudaGraphNode_t* nodes, size_t count, unsigned flags),
           (stream, nodes, count, flags))
PER_THREAD(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream), (executable, stream))

// Clang's stub for a kernel always calls the ordinary cudaLaunchKernel, with the stream that is given here.
extern "C" __attribute__((visibility("default"))) unsigned __cnuasPerThread___cudaPushCallConfiguration(
    dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  return __cudaPushCallConfiguration(grid, block, shared_bytes,
                                     stream != nullptr ? stream : cudaStreamPerThread);
}
