// The driver API's functions by name, and their twins to which the null stream is the calling thread's own.
#include <fmt/core.h>

#include <algorithm>

#include "gpu/driver/api.h"
#include "gpu/include/cudaTypedefs.h"

using namespace cnuas::gpu::driver;

namespace {

template <auto Function>
struct PerThread;

template <typename... Parameters, CUresult (*Function)(Parameters...)>
struct PerThread<Function> {
  static CUresult call(Parameters... arguments) {
    return with_own_default_stream([&] { return Function(arguments...); });
  }
};

struct EntryPoint {
  std::string_view name;
  int version;
  void *function, *per_thread;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CNUAS_PLAIN(name, version) \
  {#name, version, reinterpret_cast<void*>(&name), reinterpret_cast<void*>(&name)},
#define CNUAS_STREAMED(name, version) \
  {#name, version, reinterpret_cast<void*>(&name), reinterpret_cast<void*>(&PerThread<&name>::call)},
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* result) {
  static const EntryPoint kEntryPoints[] = {CNUAS_PLAIN(cuCtxCreate, 3020) CNUAS_DRIVER_FUNCTIONS(CNUAS_PLAIN)
                                                CNUAS_STREAMED_DRIVER_FUNCTIONS(CNUAS_STREAMED)};
  return call([&] {
    out(function) = nullptr;
    if (flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
      refuse(cudaErrorInvalidValue, "the flags choose one default stream");
    const auto* found = std::ranges::find(kEntryPoints, std::string_view(&out(name)), &EntryPoint::name);
    // An older version would mean an older form, which we lack.
    const CUdriverProcAddressQueryResult outcome =
        found == std::end(kEntryPoints) ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
        : version < found->version      ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                        : CU_GET_PROC_ADDRESS_SUCCESS;
    if (result != nullptr) *result = outcome;
    if (outcome != CU_GET_PROC_ADDRESS_SUCCESS) refuse(cudaErrorSymbolNotFound);
    *function = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? found->per_thread : found->function;
    if (found->name == "cuCtxCreate" && version >= 11040)
      *function = reinterpret_cast<void*>(&cuCtxCreate_v3);
  });
}

// NVIDIA's own runtime and libraries begin with this, and go on through interfaces that are not public.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) {
  return call([] {
    refuse(cudaErrorNotSupported,
           "this program has NVIDIA's CUDA runtime in it, which cannot run on Cnuas; build it again from "
           "source with cnuas-cc");
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PER_THREAD(name, suffix, parameters, arguments) \
  extern "C" CUresult name##suffix parameters { return PerThread<&name>::call arguments; }
// NOLINTEND(bugprone-macro-parentheses)

PER_THREAD(cuLaunchKernel, _ptsz,
           (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
            unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments,
            void** extra),
           (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments,
            extra))
PER_THREAD(cuLaunchCooperativeKernel, _ptsz,
           (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
            unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments),
           (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments))
PER_THREAD(cuLaunchKernelEx, _ptsz,
           (const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra),
           (config, function, arguments, extra))
PER_THREAD(cuMemAllocAsync, _ptsz, (CUdeviceptr * address, size_t bytes, CUstream stream),
           (address, bytes, stream))
PER_THREAD(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream))
PER_THREAD(cuMemcpy, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes))
PER_THREAD(cuMemcpyHtoD_v2, _ptds, (CUdeviceptr to, const void* from, size_t bytes), (to, from, bytes))
PER_THREAD(cuMemcpyDtoH_v2, _ptds, (void* to, CUdeviceptr from, size_t bytes), (to, from, bytes))
PER_THREAD(cuMemcpyDtoD_v2, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes))
PER_THREAD(cuMemcpyAsync, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
           (to, from, bytes, stream))
PER_THREAD(cuMemcpyHtoDAsync_v2, _ptsz, (CUdeviceptr to, const void* from, size_t bytes, CUstream stream),
           (to, from, bytes, stream))
PER_THREAD(cuMemcpyDtoHAsync_v2, _ptsz, (void* to, CUdeviceptr from, size_t bytes, CUstream stream),
           (to, from, bytes, stream))
PER_THREAD(cuMemcpyDtoDAsync_v2, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
           (to, from, bytes, stream))
PER_THREAD(cuMemsetD8_v2, _ptds, (CUdeviceptr to, unsigned char value, size_t count), (to, value, count))
PER_THREAD(cuMemsetD16_v2, _ptds, (CUdeviceptr to, unsigned short value, size_t count), (to, value, count))
PER_THREAD(cuMemsetD32_v2, _ptds, (CUdeviceptr to, unsigned value, size_t count), (to, value, count))
PER_THREAD(cuMemsetD8Async, _ptsz, (CUdeviceptr to, unsigned char value, size_t count, CUstream stream),
           (to, value, count, stream))
PER_THREAD(cuMemsetD16Async, _ptsz, (CUdeviceptr to, unsigned short value, size_t count, CUstream stream),
           (to, value, count, stream))
PER_THREAD(cuMemsetD32Async, _ptsz, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),
           (to, value, count, stream))
PER_THREAD(cuStreamQuery, _ptsz, (CUstream stream), (stream))
PER_THREAD(cuStreamSynchronize, _ptsz, (CUstream stream), (stream))
PER_THREAD(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags), (stream, event, flags))
PER_THREAD(cuLaunchHostFunc, _ptsz, (CUstream stream, CUhostFn function, void* data),
           (stream, function, data))
PER_THREAD(cuStreamWaitValue32_v2, _ptsz,
           (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
           (stream, address, value, flags))
PER_THREAD(cuStreamWaitValue64_v2, _ptsz,
           (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags),
           (stream, address, value, flags))
PER_THREAD(cuStreamWriteValue32_v2, _ptsz,
           (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
           (stream, address, value, flags))
PER_THREAD(cuStreamWriteValue64_v2, _ptsz,
           (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags),
           (stream, address, value, flags))
PER_THREAD(cuEventRecord, _ptsz, (CUevent event, CUstream stream), (event, stream))
