#pragma once

#include "gpu/runtime/boundary.h"

namespace cnuas::gpu::runtime {

// What a cuBLAS handle or a cuRAND generator keeps: the device that was current at its making, and a stream.
struct LibraryHandle {
  std::weak_ptr<Session> session;
  cudaStream_t stream = nullptr;

  Stream stream_for_work() const {
    if (session.lock() != the_driver().session()) {
      refuse(cudaErrorInvalidResourceHandle,
             "the handle was made on another device than the current one, or before a cudaDeviceReset");
    }
    return the_driver().current_devices_stream(stream);
  }
};

}  // namespace cnuas::gpu::runtime
