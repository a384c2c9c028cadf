// The types of the pointers that cuGetProcAddress and cudaGetDriverEntryPoint give.
#pragma once

#include "cuda.h"

// Each function, with the version of CUDA that gave it its present form.
// clang-format off
#define CNUAS_DRIVER_FUNCTIONS(X) \
  X(cuGetProcAddress, 12000) \
  X(cuGetExportTable, 3000) \
  X(cuInit, 2000) \
  X(cuDriverGetVersion, 2020) \
  X(cuGetErrorName, 6000) \
  X(cuGetErrorString, 6000) \
  X(cuDeviceGetCount, 2000) \
  X(cuDeviceGet, 2000) \
  X(cuDeviceGetName, 2000) \
  X(cuDeviceGetUuid, 9020) \
  X(cuDeviceTotalMem, 3020) \
  X(cuDeviceGetAttribute, 2000) \
  X(cuDeviceGetPCIBusId, 4010) \
  X(cuDeviceGetByPCIBusId, 4010) \
  X(cuDeviceCanAccessPeer, 4000) \
  X(cuDevicePrimaryCtxRetain, 7000) \
  X(cuDevicePrimaryCtxRelease, 11000) \
  X(cuDevicePrimaryCtxReset, 11000) \
  X(cuDevicePrimaryCtxGetState, 7000) \
  X(cuCtxDestroy, 4000) \
  X(cuCtxGetCurrent, 4000) \
  X(cuCtxSetCurrent, 4000) \
  X(cuCtxPushCurrent, 4000) \
  X(cuCtxPopCurrent, 4000) \
  X(cuCtxGetDevice, 2000) \
  X(cuCtxGetFlags, 7000) \
  X(cuCtxGetLimit, 3010) \
  X(cuCtxSetLimit, 3010) \
  X(cuCtxGetStreamPriorityRange, 5050) \
  X(cuCtxSynchronize, 2000) \
  X(cuCtxEnablePeerAccess, 4000) \
  X(cuCtxDisablePeerAccess, 4000) \
  X(cuModuleLoad, 2000) \
  X(cuModuleLoadData, 2000) \
  X(cuModuleLoadDataEx, 2010) \
  X(cuModuleUnload, 2000) \
  X(cuModuleGetFunction, 2000) \
  X(cuModuleGetGlobal, 3020) \
  X(cuFuncGetAttribute, 2020) \
  X(cuFuncSetAttribute, 9000) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
  X(cuMemGetInfo, 3020) \
  X(cuMemAlloc, 3020) \
  X(cuMemAllocPitch, 3020) \
  X(cuMemAllocManaged, 6000) \
  X(cuMemFree, 3020) \
  X(cuMemAllocHost, 3020) \
  X(cuMemHostAlloc, 2020) \
  X(cuMemFreeHost, 2000) \
  X(cuMemHostRegister, 6050) \
  X(cuMemHostUnregister, 4000) \
  X(cuMemHostGetDevicePointer, 3020) \
  X(cuMemGetAddressRange, 3020) \
  X(cuPointerGetAttribute, 4000) \
  X(cuMemGetHandleForAddressRange, 11070) \
  X(cuIpcGetMemHandle, 4010) \
  X(cuIpcOpenMemHandle, 11000) \
  X(cuIpcCloseMemHandle, 4010) \
  X(cuStreamCreate, 2000) \
  X(cuStreamCreateWithPriority, 5050) \
  X(cuStreamDestroy, 4000) \
  X(cuStreamGetFlags, 5050) \
  X(cuStreamGetPriority, 5050) \
  X(cuStreamGetCtx, 9020) \
  X(cuEventCreate, 2000) \
  X(cuEventDestroy, 4000) \
  X(cuEventQuery, 2000) \
  X(cuEventSynchronize, 2000) \
  X(cuEventElapsedTime, 2000)

// Those that have a twin for a default stream in each thread.
#define CNUAS_STREAMED_DRIVER_FUNCTIONS(X) \
  X(cuLaunchKernel, 4000) \
  X(cuLaunchCooperativeKernel, 9000) \
  X(cuLaunchKernelEx, 11060) \
  X(cuMemAllocAsync, 11020) \
  X(cuMemFreeAsync, 11020) \
  X(cuMemcpy, 4000) \
  X(cuMemcpyHtoD, 3020) \
  X(cuMemcpyDtoH, 3020) \
  X(cuMemcpyDtoD, 3020) \
  X(cuMemcpyAsync, 4000) \
  X(cuMemcpyHtoDAsync, 3020) \
  X(cuMemcpyDtoHAsync, 3020) \
  X(cuMemcpyDtoDAsync, 3020) \
  X(cuMemsetD8, 3020) \
  X(cuMemsetD16, 3020) \
  X(cuMemsetD32, 3020) \
  X(cuMemsetD8Async, 3020) \
  X(cuMemsetD16Async, 3020) \
  X(cuMemsetD32Async, 3020) \
  X(cuStreamQuery, 2000) \
  X(cuStreamSynchronize, 2000) \
  X(cuStreamWaitEvent, 3020) \
  X(cuLaunchHostFunc, 10000) \
  X(cuStreamWaitValue32, 11070) \
  X(cuStreamWaitValue64, 11070) \
  X(cuStreamWriteValue32, 11070) \
  X(cuStreamWriteValue64, 11070) \
  X(cuEventRecord, 2000)

#define CNUAS_ABSENT_DRIVER_FUNCTIONS(X) \
  X(cuMemAddressReserve, 10020) \
  X(cuMemAddressFree, 10020) \
  X(cuMemCreate, 10020) \
  X(cuMemRelease, 10020) \
  X(cuMemMap, 10020) \
  X(cuMemUnmap, 10020) \
  X(cuMemSetAccess, 10020) \
  X(cuMemGetAllocationGranularity, 10020) \
  X(cuMemGetAllocationPropertiesFromHandle, 10020) \
  X(cuMemRetainAllocationHandle, 11000) \
  X(cuMemExportToShareableHandle, 10020) \
  X(cuMemImportFromShareableHandle, 10020)
// clang-format on

#define __CNUAS_POINTERS(name, version) typedef __typeof__(name)*PFN_##name, *PFN_##name##_v##version;
CNUAS_DRIVER_FUNCTIONS(__CNUAS_POINTERS)
CNUAS_STREAMED_DRIVER_FUNCTIONS(__CNUAS_POINTERS)
CNUAS_ABSENT_DRIVER_FUNCTIONS(__CNUAS_POINTERS)
#undef __CNUAS_POINTERS
// By name, CUDA 12 gives a later form of this function than cuda.h does.
typedef __typeof__(cuCtxCreate)* PFN_cuCtxCreate_v3020;
typedef __typeof__(cuCtxCreate_v3)*PFN_cuCtxCreate, *PFN_cuCtxCreate_v11040;
