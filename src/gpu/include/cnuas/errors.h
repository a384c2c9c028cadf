// CUDA's errors. The runtime and the driver API give one condition the same number.
#pragma once

// Name, value, and what cudaGetErrorString says.
#define CNUAS_CUDA_ERRORS(X)                                                                    \
  X(cudaSuccess, 0, "no error")                                                                 \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                               \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                              \
  X(cudaErrorInitializationError, 3, "initialization error")                                    \
  X(cudaErrorCudartUnloading, 4, "driver shutting down")                                        \
  X(cudaErrorProfilerDisabled, 5, "profiler disabled")                                          \
  X(cudaErrorProfilerNotInitialized, 6, "profiler not initialized")                             \
  X(cudaErrorProfilerAlreadyStarted, 7, "profiler already started")                             \
  X(cudaErrorProfilerAlreadyStopped, 8, "profiler already stopped")                             \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                         \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                   \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                        \
  X(cudaErrorInvalidHostPointer, 16, "invalid host pointer")                                    \
  X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                                \
  X(cudaErrorInvalidTexture, 18, "invalid texture")                                             \
  X(cudaErrorInvalidTextureBinding, 19, "invalid texture binding")                              \
  X(cudaErrorInvalidChannelDescriptor, 20, "invalid channel descriptor")                        \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")                   \
  X(cudaErrorAddressOfConstant, 22, "address of constant")                                      \
  X(cudaErrorTextureFetchFailed, 23, "texture fetch failed")                                    \
  X(cudaErrorTextureNotBound, 24, "texture not bound")                                          \
  X(cudaErrorSynchronizationError, 25, "synchronization error")                                 \
  X(cudaErrorInvalidFilterSetting, 26, "invalid filter setting")                                \
  X(cudaErrorInvalidNormSetting, 27, "invalid norm setting")                                    \
  X(cudaErrorMixedDeviceExecution, 28, "mixed device execution")                                \
  X(cudaErrorNotYetImplemented, 31, "not yet implemented")                                      \
  X(cudaErrorMemoryValueTooLarge, 32, "memory value too large")                                 \
  X(cudaErrorStubLibrary, 34, "the driver is a stub library")                                   \
  X(cudaErrorInsufficientDriver, 35, "the driver is too old for this runtime")                  \
  X(cudaErrorCallRequiresNewerDriver, 36, "call requires newer driver")                         \
  X(cudaErrorInvalidSurface, 37, "invalid surface")                                             \
  X(cudaErrorDuplicateVariableName, 43, "duplicate variable name")                              \
  X(cudaErrorDuplicateTextureName, 44, "duplicate texture name")                                \
  X(cudaErrorDuplicateSurfaceName, 45, "duplicate surface name")                                \
  X(cudaErrorDevicesUnavailable, 46, "the device is busy or unavailable")                       \
  X(cudaErrorIncompatibleDriverContext, 49, "incompatible driver context")                      \
  X(cudaErrorMissingConfiguration, 52, "the launch has no configuration")                       \
  X(cudaErrorPriorLaunchFailure, 53, "prior launch failure")                                    \
  X(cudaErrorLaunchMaxDepthExceeded, 65, "launch max depth exceeded")                           \
  X(cudaErrorLaunchFileScopedTex, 66, "launch file scoped tex")                                 \
  X(cudaErrorLaunchFileScopedSurf, 67, "launch file scoped surf")                               \
  X(cudaErrorSyncDepthExceeded, 68, "sync depth exceeded")                                      \
  X(cudaErrorLaunchPendingCountExceeded, 69, "launch pending count exceeded")                   \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                              \
  X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")                               \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                      \
  X(cudaErrorDeviceNotLicensed, 102, "device not licensed")                                     \
  X(cudaErrorSoftwareValidityNotEstablished, 103, "software validity not established")          \
  X(cudaErrorStartupFailure, 127, "startup failure")                                            \
  X(cudaErrorInvalidKernelImage, 200, "the device code is not valid")                           \
  X(cudaErrorDeviceUninitialized, 201, "invalid device context")                                \
  X(cudaErrorMapBufferObjectFailed, 205, "map buffer object failed")                            \
  X(cudaErrorUnmapBufferObjectFailed, 206, "unmap buffer object failed")                        \
  X(cudaErrorArrayIsMapped, 207, "array is mapped")                                             \
  X(cudaErrorAlreadyMapped, 208, "already mapped")                                              \
  X(cudaErrorNoKernelImageForDevice, 209, "no kernel image is available for the device")        \
  X(cudaErrorAlreadyAcquired, 210, "already acquired")                                          \
  X(cudaErrorNotMapped, 211, "not mapped")                                                      \
  X(cudaErrorNotMappedAsArray, 212, "not mapped as array")                                      \
  X(cudaErrorNotMappedAsPointer, 213, "not mapped as pointer")                                  \
  X(cudaErrorECCUncorrectable, 214, "ecc uncorrectable")                                        \
  X(cudaErrorUnsupportedLimit, 215, "the limit is not supported")                               \
  X(cudaErrorDeviceAlreadyInUse, 216, "device already in use")                                  \
  X(cudaErrorPeerAccessUnsupported, 217, "peer access is not supported between these devices")  \
  X(cudaErrorInvalidPtx, 218, "a PTX JIT compilation failed")                                   \
  X(cudaErrorInvalidGraphicsContext, 219, "invalid graphics context")                           \
  X(cudaErrorNvlinkUncorrectable, 220, "nvlink uncorrectable")                                  \
  X(cudaErrorJitCompilerNotFound, 221, "jit compiler not found")                                \
  X(cudaErrorUnsupportedPtxVersion, 222, "unsupported ptx version")                             \
  X(cudaErrorJitCompilationDisabled, 223, "jit compilation disabled")                           \
  X(cudaErrorUnsupportedExecAffinity, 224, "unsupported exec affinity")                         \
  X(cudaErrorUnsupportedDevSideSync, 225, "unsupported dev side sync")                          \
  X(cudaErrorInvalidSource, 300, "invalid source")                                              \
  X(cudaErrorFileNotFound, 301, "file not found")                                               \
  X(cudaErrorSharedObjectSymbolNotFound, 302, "shared object symbol not found")                 \
  X(cudaErrorSharedObjectInitFailed, 303, "shared object init failed")                          \
  X(cudaErrorOperatingSystem, 304, "operating system")                                          \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                             \
  X(cudaErrorIllegalState, 401, "the operation cannot be done in the present state")            \
  X(cudaErrorLossyQuery, 402, "lossy query")                                                    \
  X(cudaErrorSymbolNotFound, 500, "named symbol not found")                                     \
  X(cudaErrorNotReady, 600, "device not ready")                                                 \
  X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")                   \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")              \
  X(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated")                     \
  X(cudaErrorLaunchIncompatibleTexturing, 703, "launch incompatible texturing")                 \
  X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")                   \
  X(cudaErrorPeerAccessNotEnabled, 705, "peer access has not been enabled")                     \
  X(cudaErrorSetOnActiveProcess, 708, "set on active process")                                  \
  X(cudaErrorContextIsDestroyed, 709, "context is destroyed")                                   \
  X(cudaErrorAssert, 710, "device-side assert triggered")                                       \
  X(cudaErrorTooManyPeers, 711, "too many peers")                                               \
  X(cudaErrorHostMemoryAlreadyRegistered, 712, "part of the memory range is already mapped")    \
  X(cudaErrorHostMemoryNotRegistered, 713, "the pointer is not in registered memory")           \
  X(cudaErrorHardwareStackError, 714, "hardware stack error")                                   \
  X(cudaErrorIllegalInstruction, 715, "an illegal instruction was encountered")                 \
  X(cudaErrorMisalignedAddress, 716, "misaligned address")                                      \
  X(cudaErrorInvalidAddressSpace, 717, "invalid address space")                                 \
  X(cudaErrorInvalidPc, 718, "invalid program counter")                                         \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                                  \
  X(cudaErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch")           \
  X(cudaErrorNotPermitted, 800, "operation not permitted")                                      \
  X(cudaErrorNotSupported, 801, "operation not supported")                                      \
  X(cudaErrorSystemNotReady, 802, "system not ready")                                           \
  X(cudaErrorSystemDriverMismatch, 803, "system driver mismatch")                               \
  X(cudaErrorCompatNotSupportedOnDevice, 804, "compat not supported on device")                 \
  X(cudaErrorMpsConnectionFailed, 805, "mps connection failed")                                 \
  X(cudaErrorMpsRpcFailure, 806, "mps rpc failure")                                             \
  X(cudaErrorMpsServerNotReady, 807, "mps server not ready")                                    \
  X(cudaErrorMpsMaxClientsReached, 808, "mps max clients reached")                              \
  X(cudaErrorMpsMaxConnectionsReached, 809, "mps max connections reached")                      \
  X(cudaErrorMpsClientTerminated, 810, "mps client terminated")                                 \
  X(cudaErrorCdpNotSupported, 811, "cdp not supported")                                         \
  X(cudaErrorCdpVersionMismatch, 812, "cdp version mismatch")                                   \
  X(cudaErrorStreamCaptureUnsupported, 900, "operation not permitted when stream is capturing") \
  X(cudaErrorStreamCaptureInvalidated, 901, "an earlier error ended the capture")               \
  X(cudaErrorStreamCaptureMerge, 902, "the operation would merge two captures")                 \
  X(cudaErrorStreamCaptureUnmatched, 903, "the capture did not begin in this stream")           \
  X(cudaErrorStreamCaptureUnjoined, 904, "the capture has work that was not joined")            \
  X(cudaErrorStreamCaptureIsolation, 905, "a dependency would cross the capture's boundary")    \
  X(cudaErrorStreamCaptureImplicit, 906, "the legacy stream would depend on a capturing one")   \
  X(cudaErrorCapturedEvent, 907, "the event was last recorded in a capture")                    \
  X(cudaErrorStreamCaptureWrongThread, 908, "the capture began in another thread")              \
  X(cudaErrorTimeout, 909, "timeout")                                                           \
  X(cudaErrorGraphExecUpdateFailure, 910, "graph exec update failure")                          \
  X(cudaErrorExternalDevice, 911, "external device")                                            \
  X(cudaErrorInvalidClusterSize, 912, "invalid cluster size")                                   \
  X(cudaErrorFunctionNotLoaded, 913, "function not loaded")                                     \
  X(cudaErrorInvalidResourceType, 914, "invalid resource type")                                 \
  X(cudaErrorInvalidResourceConfiguration, 915, "invalid resource configuration")               \
  X(cudaErrorUnknown, 999, "unknown error")

#define CNUAS_DRIVER_ERRORS(X)                      \
  X(CUDA_SUCCESS, 0)                                \
  X(CUDA_ERROR_INVALID_VALUE, 1)                    \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                    \
  X(CUDA_ERROR_NOT_INITIALIZED, 3)                  \
  X(CUDA_ERROR_DEINITIALIZED, 4)                    \
  X(CUDA_ERROR_PROFILER_DISABLED, 5)                \
  X(CUDA_ERROR_PROFILER_NOT_INITIALIZED, 6)         \
  X(CUDA_ERROR_PROFILER_ALREADY_STARTED, 7)         \
  X(CUDA_ERROR_PROFILER_ALREADY_STOPPED, 8)         \
  X(CUDA_ERROR_STUB_LIBRARY, 34)                    \
  X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46)              \
  X(CUDA_ERROR_NO_DEVICE, 100)                      \
  X(CUDA_ERROR_INVALID_DEVICE, 101)                 \
  X(CUDA_ERROR_DEVICE_NOT_LICENSED, 102)            \
  X(CUDA_ERROR_INVALID_IMAGE, 200)                  \
  X(CUDA_ERROR_INVALID_CONTEXT, 201)                \
  X(CUDA_ERROR_CONTEXT_ALREADY_CURRENT, 202)        \
  X(CUDA_ERROR_MAP_FAILED, 205)                     \
  X(CUDA_ERROR_UNMAP_FAILED, 206)                   \
  X(CUDA_ERROR_ARRAY_IS_MAPPED, 207)                \
  X(CUDA_ERROR_ALREADY_MAPPED, 208)                 \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)              \
  X(CUDA_ERROR_ALREADY_ACQUIRED, 210)               \
  X(CUDA_ERROR_NOT_MAPPED, 211)                     \
  X(CUDA_ERROR_NOT_MAPPED_AS_ARRAY, 212)            \
  X(CUDA_ERROR_NOT_MAPPED_AS_POINTER, 213)          \
  X(CUDA_ERROR_ECC_UNCORRECTABLE, 214)              \
  X(CUDA_ERROR_UNSUPPORTED_LIMIT, 215)              \
  X(CUDA_ERROR_CONTEXT_ALREADY_IN_USE, 216)         \
  X(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 217)        \
  X(CUDA_ERROR_INVALID_PTX, 218)                    \
  X(CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, 219)       \
  X(CUDA_ERROR_NVLINK_UNCORRECTABLE, 220)           \
  X(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)         \
  X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)        \
  X(CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)       \
  X(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, 224)      \
  X(CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC, 225)       \
  X(CUDA_ERROR_INVALID_SOURCE, 300)                 \
  X(CUDA_ERROR_FILE_NOT_FOUND, 301)                 \
  X(CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, 302) \
  X(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, 303)      \
  X(CUDA_ERROR_OPERATING_SYSTEM, 304)               \
  X(CUDA_ERROR_INVALID_HANDLE, 400)                 \
  X(CUDA_ERROR_ILLEGAL_STATE, 401)                  \
  X(CUDA_ERROR_LOSSY_QUERY, 402)                    \
  X(CUDA_ERROR_NOT_FOUND, 500)                      \
  X(CUDA_ERROR_NOT_READY, 600)                      \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                \
  X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)        \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                 \
  X(CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING, 703)  \
  X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)    \
  X(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, 705)        \
  X(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, 708)         \
  X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)           \
  X(CUDA_ERROR_ASSERT, 710)                         \
  X(CUDA_ERROR_TOO_MANY_PEERS, 711)                 \
  X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712) \
  X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 713)     \
  X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)           \
  X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)            \
  X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)             \
  X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)          \
  X(CUDA_ERROR_INVALID_PC, 718)                     \
  X(CUDA_ERROR_LAUNCH_FAILED, 719)                  \
  X(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720)   \
  X(CUDA_ERROR_NOT_PERMITTED, 800)                  \
  X(CUDA_ERROR_NOT_SUPPORTED, 801)                  \
  X(CUDA_ERROR_SYSTEM_NOT_READY, 802)               \
  X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)         \
  X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804) \
  X(CUDA_ERROR_MPS_CONNECTION_FAILED, 805)          \
  X(CUDA_ERROR_MPS_RPC_FAILURE, 806)                \
  X(CUDA_ERROR_MPS_SERVER_NOT_READY, 807)           \
  X(CUDA_ERROR_MPS_MAX_CLIENTS_REACHED, 808)        \
  X(CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED, 809)    \
  X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)          \
  X(CUDA_ERROR_CDP_NOT_SUPPORTED, 811)              \
  X(CUDA_ERROR_CDP_VERSION_MISMATCH, 812)           \
  X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)     \
  X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)     \
  X(CUDA_ERROR_STREAM_CAPTURE_MERGE, 902)           \
  X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903)       \
  X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 904)        \
  X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905)       \
  X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)        \
  X(CUDA_ERROR_CAPTURED_EVENT, 907)                 \
  X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908)    \
  X(CUDA_ERROR_TIMEOUT, 909)                        \
  X(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, 910)      \
  X(CUDA_ERROR_EXTERNAL_DEVICE, 911)                \
  X(CUDA_ERROR_INVALID_CLUSTER_SIZE, 912)           \
  X(CUDA_ERROR_FUNCTION_NOT_LOADED, 913)            \
  X(CUDA_ERROR_INVALID_RESOURCE_TYPE, 914)          \
  X(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, 915) \
  X(CUDA_ERROR_UNKNOWN, 999)
