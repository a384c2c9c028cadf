// Allocation of every kind, and what may be done with each.
#include <sys/mman.h>

#include "probe.h"

__device__ int table[4];
__managed__ int managed_table[4];

constexpr size_t kVast = size_t{1} << 50;

static char* pages(size_t count, int protection = PROT_READ | PROT_WRITE) {
  return static_cast<char*>(mmap(nullptr, count * 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

// CUDA 13 names a processor by a structure.
#if CUDART_VERSION >= 13000
static cudaMemLocation place(int device) {
  cudaMemLocation location = {};
  location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  location.id = device;
  return location;
}
static cudaError_t prefetch(const void* start, size_t bytes, int device, cudaStream_t stream = nullptr) {
  return cudaMemPrefetchAsync(start, bytes, place(device), 0, stream);
}
#else
static int place(int device) { return device; }
static cudaError_t prefetch(const void* start, size_t bytes, int device, cudaStream_t stream = nullptr) {
  return cudaMemPrefetchAsync(start, bytes, device, stream);
}
#endif

struct Kinds {
  Kinds() {
    cudaMalloc(&device, 4096);
    cudaMallocHost(&pinned, 4096);
    cudaMallocManaged(&managed, 4096);
    cudaHostRegister(registered, 4096, 0);
    cudaMallocAsync(&ordered, 4096, nullptr);
    cudaGetSymbolAddress(reinterpret_cast<void**>(&variable), table);
    cudaDeviceSynchronize();
  }
  char *device, *pinned, *managed, *ordered, *variable, *registered = pages(1), *pageable = pages(1);
};

// Gives each call memory of each kind, as `memory`.
#define FOR_EACH_KIND(...) \
  ON(device, __VA_ARGS__)  \
  ON(pinned, __VA_ARGS__)  \
  ON(managed, __VA_ARGS__) \
  ON(ordered, __VA_ARGS__) ON(variable, __VA_ARGS__) ON(registered, __VA_ARGS__) ON(pageable, __VA_ARGS__)
#define ON(kind, ...)            \
  {                              \
    char* memory = Kinds().kind; \
    settings = #kind " ";        \
    __VA_ARGS__;                 \
    settings.clear();            \
  }

CASE(sizes) {
  void* p = nullptr;
  size_t pitch = 0;
  cudaPitchedPtr volume;
  EACH(size_t, bytes, 0, 1, kVast, ~size_t{0}) {
    GET(!p, cudaMalloc(&(p = &p), bytes));
    GET(!p, cudaMallocHost(&(p = &p), bytes));
    GET(!p, cudaMallocAsync(&(p = &p), bytes, nullptr));
  }
  EACH(size_t, bytes, 0, 1) GET(!p, cudaMallocManaged(&(p = &p), bytes));
  EACH(size_t, width, 0, 1, 513, kVast, ~size_t{0})
    EACH(size_t, height, 0, 3) {
      GET(pitch, cudaMallocPitch(&p, &(pitch = 1), width, height));
      GET(volume.pitch, cudaMalloc3D(&volume, make_cudaExtent(width, height, 2)));
    }
  SHOW(cudaMalloc(nullptr, 4));
  SHOW(cudaMallocHost(nullptr, 4));
  SHOW(cudaMallocManaged(nullptr, 4));
  SHOW(cudaMallocAsync(nullptr, 4, nullptr));
  SHOW(cudaMallocPitch(&p, nullptr, 4, 4));
  SHOW(cudaMalloc3D(nullptr, make_cudaExtent(1, 1, 1)));
}

CASE(allocation_flags) {
  void* p = nullptr;
  EACH(unsigned, flags, 0, 1, 2, 3, 4, 7, 8, 16, 99) {
    SHOW(cudaMallocManaged(&p, 8, flags));
    SHOW(cudaHostAlloc(&p, 8, flags));
    SHOW(cudaHostRegister(pages(1), 4096, flags));
  }
  SHOW(cudaMallocManaged(&p, 0, 99));
  SHOW(cudaHostAlloc(&p, 0, 99));
}

CASE(freeing) {
  FOR_EACH_KIND(SHOW(cudaFree(memory + 4)), SHOW(cudaFree(memory)), SHOW(cudaFree(memory)))
  FOR_EACH_KIND(SHOW(cudaFreeHost(memory + 4)), SHOW(cudaFreeHost(memory)))
  FOR_EACH_KIND(SHOW(cudaHostUnregister(memory + 4)), SHOW(cudaHostUnregister(memory)))
  SHOW(cudaFree(nullptr));
  SHOW(cudaFreeHost(nullptr));
  SHOW(cudaHostUnregister(nullptr));
  SHOW(cudaFreeAsync(nullptr, nullptr));
}

CASE(freeing_in_a_stream){
    FOR_EACH_KIND(SHOW(cudaFreeAsync(memory + 4, nullptr)), SHOW(cudaFreeAsync(memory, nullptr)))}

CASE(registering) {
  char *own = pages(4), *got = nullptr;
  FOR_EACH_KIND(SHOW(cudaHostRegister(memory, 16, 0)))
  SHOW(cudaHostRegister(nullptr, 16, 0));
  SHOW(cudaHostRegister(own, 0, 0));
  SHOW(cudaHostRegister(own + 5000, 100, 0));
  SHOW(cudaHostRegister(own + 5050, 100, 0));
  SHOW(cudaHostRegister(own, 3 * 4096, 0));
  SHOW(cudaHostRegister(own + 5100, 100, 0));
  SHOW(cudaHostRegister(pages(1, PROT_NONE), 4096, 0));
  SHOW(cudaHostRegister(pages(1, PROT_READ), 4096, 0));
  SHOW(cudaHostRegister(pages(1, PROT_READ), 4096, 8));
  char* holed = pages(3);
  munmap(holed + 4096, 4096);
  SHOW(cudaHostRegister(holed, 3 * 4096, 0));
  FOR_EACH_KIND(GET(got - memory, cudaHostGetDevicePointer(&got, memory + 4, 0)))
  SHOW(cudaHostGetDevicePointer(&got, own + 5000, 1));
  SHOW(cudaHostGetDevicePointer(&got, nullptr, 0));
  SHOW(cudaHostGetDevicePointer(nullptr, own + 5000, 0));
}

static std::string attributes_of(const void* pointer) {
  cudaPointerAttributes found;
  if (const cudaError_t error = cudaPointerGetAttributes(&found, pointer)) return outcome(error);
  const auto name = [&](void* given) {
    return given == nullptr ? "null" : given == pointer ? "same" : "other";
  };
  return "type " + words(found.type) + ", device " + words(found.device) + ", on the device " +
         name(found.devicePointer) + ", on the host " + name(found.hostPointer);
}

CASE(pointer_attributes) {
  FOR_EACH_KIND(SHOW(attributes_of(memory + 4)))
  SHOW(attributes_of(nullptr));
  SHOW(attributes_of(managed_table));
  SHOW(cudaPointerGetAttributes(nullptr, pages(1)));
}

CASE(prefetching_and_advice) {
  char* managed = Kinds().managed;
  ON(device, SHOW(prefetch(memory, 4, 0)),
     SHOW(cudaMemAdvise(memory, 4, cudaMemAdviseSetReadMostly, place(0))))
  ON(pinned, SHOW(prefetch(memory, 4, 0)),
     SHOW(cudaMemAdvise(memory, 4, cudaMemAdviseSetReadMostly, place(0))))
  ON(pageable, SHOW(prefetch(memory, 4, 0)),
     SHOW(cudaMemAdvise(memory, 4, cudaMemAdviseSetReadMostly, place(0))))
  EACH(int, device, 0, -1, -2, 77) {
    SHOW(prefetch(managed, 4, device));
    EACH(int, advice, 0, 1, 2, 3, 4, 5, 6, 7)
      SHOW(cudaMemAdvise(managed, 4, cudaMemoryAdvise(advice), place(device)));
  }
  EACH(size_t, bytes, 0, 4092, 4093, 1 << 30) {
    SHOW(prefetch(managed + 4, bytes, 0));
    SHOW(cudaMemAdvise(managed + 4, bytes, cudaMemAdviseSetReadMostly, place(0)));
  }
  SHOW(prefetch(nullptr, 4, 0));
  SHOW(prefetch(nullptr, 0, 0));
  SHOW(prefetch(managed_table, 4, 0));
}

CASE(attaching) {
  const cudaStream_t stream = new_stream();
  FOR_EACH_KIND(SHOW(cudaStreamAttachMemAsync(stream, memory, 0, cudaMemAttachGlobal)))
}

CASE(what_waits) {
  const cudaStream_t apart = new_stream(cudaStreamNonBlocking), other = new_stream(cudaStreamNonBlocking);
  const Kinds first, second;
  void* p = nullptr;
  PASSES(apart, cudaMalloc(&p, 4096));
  PASSES(apart, cudaMallocHost(&p, 4096));
  PASSES(apart, cudaMallocAsync(&p, 4096, apart));
  PASSES(apart, cudaFreeAsync(p, apart));
  PASSES(apart, cudaFreeAsync(first.ordered, other));
  PASSES(apart, cudaFree(second.ordered));
  PASSES(apart, cudaFreeAsync(second.device, apart));
  PASSES(apart, cudaFree(nullptr));
  WAITS(apart, cudaFree(first.device));
  WAITS(apart, cudaFree(first.managed));
  WAITS(apart, cudaFreeHost(first.pinned));
  WAITS(apart, cudaHostUnregister(first.registered));
}

CASE(stream_order) {
  const cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  int *block = nullptr, *result = on_device<int>({0});
  {
    const Hold hold(stream);
    SHOW(cudaMallocAsync(&block, 4, stream));
    LAUNCH(store<<<1, 1, 0, stream>>>(block, 5));
    SHOW(cudaMemcpyAsync(result, block, 4, cudaMemcpyDeviceToDevice, stream));
    SHOW(cudaFreeAsync(block, stream));
    SHOW(attributes_of(block));
    SHOW(cudaFreeAsync(block, stream));
  }
  SHOW(fetch(result, 1));
  SHOW(attributes_of(block));
  SHOW(cudaFree(block));
}

// Together the blocks are far more than the device has.
CASE(a_stream_reuses_what_it_has_freed) {
  const cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  size_t free_bytes = 0, total = 0;
  void* block = nullptr;
  int made = 0;
  cudaMemGetInfo(&free_bytes, &total);
  const Hold hold(stream);
  for (int round = 0; round < 40; ++round)
    made += cudaMallocAsync(&block, total / 16, stream) == cudaSuccess &&
            cudaFreeAsync(block, stream) == cudaSuccess;
  SHOW(made);
  SHOW(hold.ran_out());
}
