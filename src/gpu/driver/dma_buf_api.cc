// The one function of the driver API that the runtime exports too.
#include "gpu/driver/peers.h"
#include "gpu/include/cuda.h"

using namespace cnuas::gpu::driver;

CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr address, size_t bytes,
                                       CUmemRangeHandleType type, unsigned long long flags) {
  return static_cast<CUresult>(attempt([&] {
    int& descriptor = out(static_cast<int*>(handle));
    if (type != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || flags != 0)
      refuse(cudaErrorInvalidValue, "only a plain DMA-BUF can be had");
    const int context = device_allocation(address, bytes).context;
    descriptor = the_driver().session(context)->device().export_memory(address, bytes).release();
  }));
}
