// Memory pools. Ours take from the device what each allocation needs, and keep nothing that is freed.
#include "gpu/driver/allocator.h"
#include "gpu/driver/memory.h"
#include "gpu/runtime/boundary.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

auto& pools = *new Handles<cudaMemPool_t, std::shared_ptr<Pool>>("memory pool");

bool is_reuse_policy(cudaMemPoolAttr attribute) {
  check_choice(attribute, cudaMemPoolReuseFollowEventDependencies, cudaMemPoolAttrUsedMemHigh,
               "a cudaMemPoolAttr");
  return attribute < cudaMemPoolAttrReleaseThreshold;
}

bool is_current_size(cudaMemPoolAttr attribute) {
  return attribute == cudaMemPoolAttrUsedMemCurrent || attribute == cudaMemPoolAttrReservedMemCurrent;
}

}  // namespace

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  static std::array<cudaMemPool_t, kMaxDevices> handles{};
  static std::array<std::once_flag, kMaxDevices> made;
  return api([&] {
    the_driver().device(device);
    std::call_once(made[device], [&] { handles[device] = pools.add(default_pool(device)); });
    out(pool) = handles[device];
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return api([&] {
    cudaMemPool_t& made = out(pool);
    if (out(properties).allocType != cudaMemAllocationTypePinned ||
        properties->location.type != cudaMemLocationTypeDevice)
      refuse(cudaErrorInvalidValue, "a pool is of pinned memory on a device");
    if (properties->handleTypes != cudaMemHandleTypeNone)
      refuse(cudaErrorNotSupported, "a pool cannot be shared between processes");
    the_driver().device(properties->location.id);
    made = pools.add(std::make_shared<Pool>(properties->location.id));
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return api([&] {
    if (const std::shared_ptr<Pool> found = pools.get(pool); found == default_pool(found->ordinal))
      refuse(cudaErrorInvalidValue, "a device's default pool cannot be destroyed");
    pools.remove(pool);
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return api([&] {
    const std::shared_ptr<Pool> found = pools.get(pool);
    if (is_reuse_policy(attribute)) {
      found->reuse_policies[attribute - 1] = out(static_cast<int*>(value));
    } else if (attribute == cudaMemPoolAttrReleaseThreshold) {
      found->release_threshold = out(static_cast<std::uint64_t*>(value));
    } else if (!is_current_size(attribute) && out(static_cast<std::uint64_t*>(value)) == 0) {
      found->most_used = found->used.load();
    } else {
      refuse(cudaErrorInvalidValue, "a size cannot be set, and a high-water mark only to 0");
    }
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return api([&] {
    const std::shared_ptr<Pool> found = pools.get(pool);
    if (is_reuse_policy(attribute)) {
      out(static_cast<int*>(value)) = found->reuse_policies[attribute - 1];
    } else {
      out(static_cast<std::uint64_t*>(value)) = attribute == cudaMemPoolAttrReleaseThreshold
                                                    ? found->release_threshold
                                                : is_current_size(attribute) ? found->used
                                                                             : found->most_used;
    }
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t /*bytes*/) {
  return api([&] { pools.get(pool); });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return api([&] { allocate_async(pointer, bytes, stream, pools.get(pool)); });
}
