// The rows of a three-dimensional copy or memset.
#pragma once

#include "gpu/driver/copies.h"
#include "gpu/runtime/boundary.h"

namespace cnuas::gpu::runtime {

inline Rows rows_at(const cudaPitchedPtr& volume, const cudaPos& position, const cudaArray* array = nullptr) {
  if (array != nullptr) refuse(cudaErrorNotSupported, "there are no CUDA arrays");
  const std::uint64_t offset = (position.z * volume.ysize + position.y) * volume.pitch + position.x;
  return {reinterpret_cast<const void*>(address_of(volume.ptr) + offset), volume.pitch, volume.ysize,
          position.x, position.y};
}

inline Rows target_of(const cudaMemcpy3DParms& copy) {
  return rows_at(copy.dstPtr, copy.dstPos, copy.dstArray);
}
inline Rows source_of(const cudaMemcpy3DParms& copy) {
  return rows_at(copy.srcPtr, copy.srcPos, copy.srcArray);
}

}  // namespace cnuas::gpu::runtime
