// CnuasRT: the CUDA runtime API, for C and C++. The functions behave as CUDA documents them.
#pragma once
#define __CUDA_RUNTIME_API_H__

#include "cnuas/graph_types.h"
#include "cnuas/version.h"
#include "driver_types.h"

#define CUDART_VERSION (__CNUAS_CUDA_MAJOR * 1000 + __CNUAS_CUDA_MINOR * 10)

#if defined(__cplusplus)
#define __CNUAS_OR(value) = value
extern "C" {
#else
#define __CNUAS_OR(value)
#endif
#pragma GCC visibility push(default)

// A file that is compiled with --default-stream per-thread calls twins of the functions that use a stream.
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define __CNUAS_STREAMED(name) __asm__("__cnuasPerThread_" #name)
#else
#define __CNUAS_STREAMED(name)
#endif

// NCCL defines weak functions of these names, which always fail, for when a static runtime is too old to have
// them. They would hide those of a shared library, so calls use another name.
#define __CNUAS_UNHIDDEN(name) __asm__("__cnuas_" #name)
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define __CNUAS_STREAMED_UNHIDDEN __CNUAS_STREAMED
#else
#define __CNUAS_STREAMED_UNHIDDEN __CNUAS_UNHIDDEN
#endif

cudaError_t cudaGetLastError(void);
cudaError_t cudaPeekAtLastError(void);
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaRuntimeGetVersion(int* version);
cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult* result __CNUAS_OR(0))
    __CNUAS_STREAMED_UNHIDDEN(cudaGetDriverEntryPoint);

cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaSetDeviceFlags(unsigned flags);
cudaError_t cudaGetDeviceFlags(unsigned* flags);
cudaError_t cudaChooseDevice(int* device, const struct cudaDeviceProp* wanted);
cudaError_t cudaDeviceGetPCIBusId(char* text, int room, int device);
cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* id);
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, enum cudaDeviceAttr attribute, int device);
cudaError_t cudaDeviceGetLimit(size_t* value, enum cudaLimit limit);
cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value);
cudaError_t cudaDeviceSetCacheConfig(enum cudaFuncCache preference);
cudaError_t cudaDeviceSetSharedMemConfig(enum cudaSharedMemConfig banks);
cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer);
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags);
cudaError_t cudaDeviceDisablePeerAccess(int peer);
cudaError_t cudaDeviceSynchronize(void);
cudaError_t cudaDeviceReset(void);
cudaError_t cudaThreadSynchronize(void);
cudaError_t cudaThreadExit(void);

cudaError_t cudaMalloc(void** pointer, size_t bytes);
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream)
    __CNUAS_STREAMED(cudaMallocAsync);
cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height);
cudaError_t cudaMalloc3D(struct cudaPitchedPtr* pointer, struct cudaExtent extent);
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags __CNUAS_OR(cudaMemAttachGlobal));
cudaError_t cudaMallocHost(void** pointer, size_t bytes);
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags);
cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags);
cudaError_t cudaHostUnregister(void* pointer);
cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) __CNUAS_STREAMED(cudaFreeAsync);
cudaError_t cudaFreeHost(void* pointer);
cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes);
cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes* attributes, const void* pointer);
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer);
cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags);
cudaError_t cudaIpcCloseMemHandle(void* pointer);
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device,
                                 cudaStream_t stream __CNUAS_OR(0)) __CNUAS_STREAMED(cudaMemPrefetchAsync);
cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, enum cudaMemoryAdvise advice, int device);
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t bytes __CNUAS_OR(0),
                                     unsigned flags __CNUAS_OR(cudaMemAttachSingle))
    __CNUAS_STREAMED(cudaStreamAttachMemAsync);

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, enum cudaMemcpyKind kind)
    __CNUAS_STREAMED(cudaMemcpy);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream __CNUAS_OR(0)) __CNUAS_STREAMED(cudaMemcpyAsync);
cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t bytes)
    __CNUAS_STREAMED(cudaMemcpyPeer);
cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t bytes,
                                cudaStream_t stream __CNUAS_OR(0)) __CNUAS_STREAMED(cudaMemcpyPeerAsync);
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind) __CNUAS_STREAMED(cudaMemcpy2D);
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, enum cudaMemcpyKind kind, cudaStream_t stream __CNUAS_OR(0))
    __CNUAS_STREAMED(cudaMemcpy2DAsync);
cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms* copy) __CNUAS_STREAMED(cudaMemcpy3D);
cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms* copy, cudaStream_t stream __CNUAS_OR(0))
    __CNUAS_STREAMED(cudaMemcpy3DAsync);
cudaError_t cudaMemset(void* to, int value, size_t bytes) __CNUAS_STREAMED(cudaMemset);
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream __CNUAS_OR(0))
    __CNUAS_STREAMED(cudaMemsetAsync);
cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height)
    __CNUAS_STREAMED(cudaMemset2D);
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream __CNUAS_OR(0)) __CNUAS_STREAMED(cudaMemset2DAsync);
cudaError_t cudaMemset3D(struct cudaPitchedPtr to, int value, struct cudaExtent extent)
    __CNUAS_STREAMED(cudaMemset3D);

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol);
cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol);
cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes,
                               size_t offset __CNUAS_OR(0),
                               enum cudaMemcpyKind kind __CNUAS_OR(cudaMemcpyHostToDevice))
    __CNUAS_STREAMED(cudaMemcpyToSymbol);
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset __CNUAS_OR(0),
                                 enum cudaMemcpyKind kind __CNUAS_OR(cudaMemcpyDeviceToHost))
    __CNUAS_STREAMED(cudaMemcpyFromSymbol);
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    enum cudaMemcpyKind kind, cudaStream_t stream __CNUAS_OR(0))
    __CNUAS_STREAMED(cudaMemcpyToSymbolAsync);
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream __CNUAS_OR(0))
    __CNUAS_STREAMED(cudaMemcpyFromSymbolAsync);

cudaError_t cudaStreamCreate(cudaStream_t* stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority);
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest);
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags);
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream) __CNUAS_STREAMED(cudaStreamQuery);
cudaError_t cudaStreamSynchronize(cudaStream_t stream) __CNUAS_STREAMED(cudaStreamSynchronize);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags __CNUAS_OR(0))
    __CNUAS_STREAMED(cudaStreamWaitEvent);
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) __CNUAS_STREAMED(cudaStreamAddCallback);
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data)
    __CNUAS_STREAMED(cudaLaunchHostFunc);

cudaError_t cudaEventCreate(cudaEvent_t* event);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream __CNUAS_OR(0))
    __CNUAS_STREAMED(cudaEventRecord);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) __CNUAS_STREAMED(cudaLaunchKernel);
cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream)
    __CNUAS_STREAMED(cudaLaunchCooperativeKernel);
cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, enum cudaSharedMemConfig banks);
cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* kernel);
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes* attributes, const void* kernel);
cudaError_t cudaFuncSetAttribute(const void* kernel, enum cudaFuncAttribute attribute, int value);
cudaError_t cudaFuncSetCacheConfig(const void* kernel, enum cudaFuncCache preference);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int block_size,
                                                          size_t shared_bytes);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
    __CNUAS_STREAMED(cudaStreamBeginCapture);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph)
    __CNUAS_STREAMED(cudaStreamEndCapture);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus* status)
    __CNUAS_STREAMED(cudaStreamIsCapturing);
#define cudaStreamGetCaptureInfo cudaStreamGetCaptureInfo_v2
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus* status,
                                     unsigned long long* id __CNUAS_OR(0), cudaGraph_t* graph __CNUAS_OR(0),
                                     const cudaGraphNode_t** last_nodes __CNUAS_OR(0),
                                     size_t* count __CNUAS_OR(0))
    __CNUAS_STREAMED_UNHIDDEN(cudaStreamGetCaptureInfo_v2);
cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes, size_t count,
                                                unsigned flags __CNUAS_OR(0))
    __CNUAS_STREAMED_UNHIDDEN(cudaStreamUpdateCaptureDependencies);
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode* mode);

#define __CNUAS_NEW_NODE cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags);
cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphAddEmptyNode(__CNUAS_NEW_NODE);
cudaError_t cudaGraphAddKernelNode(__CNUAS_NEW_NODE, const struct cudaKernelNodeParams* launch);
cudaError_t cudaGraphAddMemcpyNode(__CNUAS_NEW_NODE, const struct cudaMemcpy3DParms* copy);
cudaError_t cudaGraphAddMemcpyNode1D(__CNUAS_NEW_NODE, void* to, const void* from, size_t bytes,
                                     enum cudaMemcpyKind kind);
cudaError_t cudaGraphAddMemsetNode(__CNUAS_NEW_NODE, const struct cudaMemsetParams* fill);
cudaError_t cudaGraphAddHostNode(__CNUAS_NEW_NODE, const struct cudaHostNodeParams* call);
cudaError_t cudaGraphAddEventRecordNode(__CNUAS_NEW_NODE, cudaEvent_t event);
cudaError_t cudaGraphAddEventWaitNode(__CNUAS_NEW_NODE, cudaEvent_t event);
#undef __CNUAS_NEW_NODE
cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, size_t count);
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags __CNUAS_OR(0));
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags __CNUAS_OR(0));
cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams* launch);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
    __CNUAS_STREAMED(cudaGraphLaunch);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* data, cudaHostFn_t destroy,
                                 unsigned references, unsigned flags) __CNUAS_UNHIDDEN(cudaUserObjectCreate);
cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned references __CNUAS_OR(1));
cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object,
                                      unsigned references __CNUAS_OR(1), unsigned flags __CNUAS_OR(0))
    __CNUAS_UNHIDDEN(cudaGraphRetainUserObject);

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device);
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const struct cudaMemPoolProps* properties);
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void* value);
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void* value);
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes);
cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream)
    __CNUAS_STREAMED(cudaMallocFromPoolAsync);

cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);

// What <<<...>>> calls.
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes __CNUAS_OR(0),
                                     cudaStream_t stream __CNUAS_OR(0))
    __CNUAS_STREAMED(__cudaPushCallConfiguration);
void __cnuasRegisterManagedSection(const char* start, const char* end);

#pragma GCC visibility pop
#if defined(__cplusplus)
}
#endif
#undef __CNUAS_OR
#undef __CNUAS_STREAMED
#undef __CNUAS_UNHIDDEN
#undef __CNUAS_STREAMED_UNHIDDEN
