// A device's attributes, which the runtime and the driver API number alike.
#pragma once

// The runtime's name, the driver's after CU_DEVICE_ATTRIBUTE_, the value, and the property that answers it.
#define CNUAS_CUDA_ATTRIBUTES(X)                                                                             \
  X(cudaDevAttrMaxThreadsPerBlock, MAX_THREADS_PER_BLOCK, 1, maxThreadsPerBlock)                             \
  X(cudaDevAttrMaxBlockDimX, MAX_BLOCK_DIM_X, 2, maxThreadsDim[0])                                           \
  X(cudaDevAttrMaxBlockDimY, MAX_BLOCK_DIM_Y, 3, maxThreadsDim[1])                                           \
  X(cudaDevAttrMaxBlockDimZ, MAX_BLOCK_DIM_Z, 4, maxThreadsDim[2])                                           \
  X(cudaDevAttrMaxGridDimX, MAX_GRID_DIM_X, 5, maxGridSize[0])                                               \
  X(cudaDevAttrMaxGridDimY, MAX_GRID_DIM_Y, 6, maxGridSize[1])                                               \
  X(cudaDevAttrMaxGridDimZ, MAX_GRID_DIM_Z, 7, maxGridSize[2])                                               \
  X(cudaDevAttrMaxSharedMemoryPerBlock, MAX_SHARED_MEMORY_PER_BLOCK, 8, sharedMemPerBlock)                   \
  X(cudaDevAttrTotalConstantMemory, TOTAL_CONSTANT_MEMORY, 9, totalConstMem)                                 \
  X(cudaDevAttrWarpSize, WARP_SIZE, 10, warpSize)                                                            \
  X(cudaDevAttrMaxPitch, MAX_PITCH, 11, memPitch)                                                            \
  X(cudaDevAttrMaxRegistersPerBlock, MAX_REGISTERS_PER_BLOCK, 12, regsPerBlock)                              \
  X(cudaDevAttrClockRate, CLOCK_RATE, 13, clockRate)                                                         \
  X(cudaDevAttrTextureAlignment, TEXTURE_ALIGNMENT, 14, textureAlignment)                                    \
  X(cudaDevAttrGpuOverlap, GPU_OVERLAP, 15, deviceOverlap)                                                   \
  X(cudaDevAttrMultiProcessorCount, MULTIPROCESSOR_COUNT, 16, multiProcessorCount)                           \
  X(cudaDevAttrKernelExecTimeout, KERNEL_EXEC_TIMEOUT, 17, kernelExecTimeoutEnabled)                         \
  X(cudaDevAttrIntegrated, INTEGRATED, 18, integrated)                                                       \
  X(cudaDevAttrCanMapHostMemory, CAN_MAP_HOST_MEMORY, 19, canMapHostMemory)                                  \
  X(cudaDevAttrComputeMode, COMPUTE_MODE, 20, computeMode)                                                   \
  X(cudaDevAttrMaxTexture1DWidth, MAXIMUM_TEXTURE1D_WIDTH, 21, maxTexture1D)                                 \
  X(cudaDevAttrMaxTexture2DWidth, MAXIMUM_TEXTURE2D_WIDTH, 22, maxTexture2D[0])                              \
  X(cudaDevAttrMaxTexture2DHeight, MAXIMUM_TEXTURE2D_HEIGHT, 23, maxTexture2D[1])                            \
  X(cudaDevAttrMaxTexture3DWidth, MAXIMUM_TEXTURE3D_WIDTH, 24, maxTexture3D[0])                              \
  X(cudaDevAttrMaxTexture3DHeight, MAXIMUM_TEXTURE3D_HEIGHT, 25, maxTexture3D[1])                            \
  X(cudaDevAttrMaxTexture3DDepth, MAXIMUM_TEXTURE3D_DEPTH, 26, maxTexture3D[2])                              \
  X(cudaDevAttrSurfaceAlignment, SURFACE_ALIGNMENT, 30, surfaceAlignment)                                    \
  X(cudaDevAttrConcurrentKernels, CONCURRENT_KERNELS, 31, concurrentKernels)                                 \
  X(cudaDevAttrEccEnabled, ECC_ENABLED, 32, ECCEnabled)                                                      \
  X(cudaDevAttrPciBusId, PCI_BUS_ID, 33, pciBusID)                                                           \
  X(cudaDevAttrPciDeviceId, PCI_DEVICE_ID, 34, pciDeviceID)                                                  \
  X(cudaDevAttrTccDriver, TCC_DRIVER, 35, tccDriver)                                                         \
  X(cudaDevAttrMemoryClockRate, MEMORY_CLOCK_RATE, 36, memoryClockRate)                                      \
  X(cudaDevAttrGlobalMemoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH, 37, memoryBusWidth)                            \
  X(cudaDevAttrL2CacheSize, L2_CACHE_SIZE, 38, l2CacheSize)                                                  \
  X(cudaDevAttrMaxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR, 39, maxThreadsPerMultiProcessor) \
  X(cudaDevAttrAsyncEngineCount, ASYNC_ENGINE_COUNT, 40, asyncEngineCount)                                   \
  X(cudaDevAttrUnifiedAddressing, UNIFIED_ADDRESSING, 41, unifiedAddressing)                                 \
  X(cudaDevAttrPciDomainId, PCI_DOMAIN_ID, 50, pciDomainID)                                                  \
  X(cudaDevAttrTexturePitchAlignment, TEXTURE_PITCH_ALIGNMENT, 51, texturePitchAlignment)                    \
  X(cudaDevAttrComputeCapabilityMajor, COMPUTE_CAPABILITY_MAJOR, 75, major)                                  \
  X(cudaDevAttrComputeCapabilityMinor, COMPUTE_CAPABILITY_MINOR, 76, minor)                                  \
  X(cudaDevAttrStreamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED, 78, streamPrioritiesSupported)        \
  X(cudaDevAttrGlobalL1CacheSupported, GLOBAL_L1_CACHE_SUPPORTED, 79, globalL1CacheSupported)                \
  X(cudaDevAttrLocalL1CacheSupported, LOCAL_L1_CACHE_SUPPORTED, 80, localL1CacheSupported)                   \
  X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81,                   \
    sharedMemPerMultiprocessor)                                                                              \
  X(cudaDevAttrMaxRegistersPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR, 82, regsPerMultiprocessor)   \
  X(cudaDevAttrManagedMemory, MANAGED_MEMORY, 83, managedMemory)                                             \
  X(cudaDevAttrIsMultiGpuBoard, MULTI_GPU_BOARD, 84, isMultiGpuBoard)                                        \
  X(cudaDevAttrMultiGpuBoardGroupID, MULTI_GPU_BOARD_GROUP_ID, 85, multiGpuBoardGroupID)                     \
  X(cudaDevAttrHostNativeAtomicSupported, HOST_NATIVE_ATOMIC_SUPPORTED, 86, hostNativeAtomicSupported)       \
  X(cudaDevAttrPageableMemoryAccess, PAGEABLE_MEMORY_ACCESS, 88, pageableMemoryAccess)                       \
  X(cudaDevAttrConcurrentManagedAccess, CONCURRENT_MANAGED_ACCESS, 89, concurrentManagedAccess)              \
  X(cudaDevAttrComputePreemptionSupported, COMPUTE_PREEMPTION_SUPPORTED, 90, computePreemptionSupported)     \
  X(cudaDevAttrCanUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 91,               \
    canUseHostPointerForRegisteredMem)                                                                       \
  X(cudaDevAttrCooperativeLaunch, COOPERATIVE_LAUNCH, 95, cooperativeLaunch)                                 \
  X(cudaDevAttrCooperativeMultiDeviceLaunch, COOPERATIVE_MULTI_DEVICE_LAUNCH, 96,                            \
    cooperativeMultiDeviceLaunch)                                                                            \
  X(cudaDevAttrMaxSharedMemoryPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97, sharedMemPerBlockOptin)  \
  X(cudaDevAttrHostRegisterSupported, HOST_REGISTER_SUPPORTED, 99, hostRegisterSupported)                    \
  X(cudaDevAttrPageableMemoryAccessUsesHostPageTables, PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 100,    \
    pageableMemoryAccessUsesHostPageTables)                                                                  \
  X(cudaDevAttrDirectManagedMemAccessFromHost, DIRECT_MANAGED_MEM_ACCESS_FROM_HOST, 101,                     \
    directManagedMemAccessFromHost)                                                                          \
  X(cudaDevAttrMaxBlocksPerMultiprocessor, MAX_BLOCKS_PER_MULTIPROCESSOR, 106, maxBlocksPerMultiProcessor)   \
  X(cudaDevAttrMaxPersistingL2CacheSize, MAX_PERSISTING_L2_CACHE_SIZE, 108, persistingL2CacheMaxSize)        \
  X(cudaDevAttrReservedSharedMemoryPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK, 111,                          \
    reservedSharedMemPerBlock)                                                                               \
  X(cudaDevAttrHostRegisterReadOnlySupported, READ_ONLY_HOST_REGISTER_SUPPORTED, 113,                        \
    hostRegisterReadOnlySupported)                                                                           \
  X(cudaDevAttrMemoryPoolsSupported, MEMORY_POOLS_SUPPORTED, 115, memoryPoolsSupported)                      \
  X(cudaDevAttrGPUDirectRDMASupported, GPU_DIRECT_RDMA_SUPPORTED, 116, gpuDirectRDMASupported)               \
  X(cudaDevAttrGPUDirectRDMAFlushWritesOptions, GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS, 117,                   \
    gpuDirectRDMAFlushWritesOptions)                                                                         \
  X(cudaDevAttrGPUDirectRDMAWritesOrdering, GPU_DIRECT_RDMA_WRITES_ORDERING, 118,                            \
    gpuDirectRDMAWritesOrdering)                                                                             \
  X(cudaDevAttrMemoryPoolSupportedHandleTypes, MEMPOOL_SUPPORTED_HANDLE_TYPES, 119,                          \
    memoryPoolSupportedHandleTypes)                                                                          \
  X(cudaDevAttrClusterLaunch, CLUSTER_LAUNCH, 120, clusterLaunch)                                            \
  X(cudaDevAttrIpcEventSupport, IPC_EVENT_SUPPORTED, 125, ipcEventSupported)
