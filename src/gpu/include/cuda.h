// Of the driver API there is only the export of a DMA-BUF. Many programs that use just the runtime include
// this.
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define CUDA_VERSION 11000

typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef unsigned long long CUdeviceptr;

// Other failures give the runtime's number for them.
typedef enum cudaError_enum {
  CUDA_SUCCESS = 0,
  CUDA_ERROR_INVALID_VALUE = 1,
  CUDA_ERROR_NOT_SUPPORTED = 801,
  CUDA_ERROR_UNKNOWN = 999
} CUresult;
typedef enum { CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD = 1 } CUmemRangeHandleType;

#if defined(__cplusplus)
extern "C"
#endif
    __attribute__((visibility("default"))) CUresult
    cuMemGetHandleForAddressRange(void* handle, CUdeviceptr address, size_t bytes, CUmemRangeHandleType type,
                                  unsigned long long flags);
