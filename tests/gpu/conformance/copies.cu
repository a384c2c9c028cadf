// Copies and memsets: their directions, bounds and pitches, and which of them wait.
#include "probe.h"

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int constants[4] = {5, 6, 7, 8};

constexpr auto kHostToHost = cudaMemcpyHostToHost, kIn = cudaMemcpyHostToDevice,
               kOut = cudaMemcpyDeviceToHost, kWithin = cudaMemcpyDeviceToDevice, kAny = cudaMemcpyDefault;

struct Buffers {
  Buffers() {
    cudaMalloc(&device, 4096);
    cudaMallocHost(&pinned, 4096);
    cudaMallocManaged(&managed, 4096);
  }
  char *device, *pinned, *managed, *pageable = new char[4096]();
};

// The ends are 0 for device memory, 1 for pinned, 2 for managed and 3 for pageable.
static void try_direction(cudaMemcpyKind kind) {
  const Buffers a, b;
  char *targets[] = {a.device, a.pinned, a.managed, a.pageable},
       *sources[] = {b.device, b.pinned, b.managed, b.pageable};
  EACH(int, to, 3, 2, 1, 0)
    EACH(int, from, 3, 2, 1, 0) SHOW(cudaMemcpy(targets[to], sources[from], 8, kind));
}

CASE(host_to_host) { try_direction(kHostToHost); }
CASE(host_to_device) { try_direction(kIn); }
CASE(device_to_host) { try_direction(kOut); }
CASE(device_to_device) { try_direction(kWithin); }

CASE(bounds) {
  const Buffers a, b;
  SHOW(cudaMemcpy(a.device, b.device, 8, cudaMemcpyKind(5)));
  SHOW(cudaMemcpy(a.device, b.device, 0, cudaMemcpyKind(5)));
  SHOW(cudaMemcpyAsync(a.device, b.device, 8, cudaMemcpyKind(5)));
  SHOW(cudaMemcpy(nullptr, nullptr, 0, kIn));
  SHOW(cudaMemcpy(nullptr, a.pageable, 8, kIn));
  SHOW(cudaMemcpy(a.device, nullptr, 8, kIn));
  SHOW(cudaMemcpy(nullptr, a.device, 8, kOut));
  SHOW(cudaMemcpy(a.device + 4090, b.pageable, 8, kIn));
  SHOW(cudaMemcpy(a.pinned + 4090, b.device, 8, kOut));
  SHOW(cudaMemcpy(a.managed + 4090, b.device, 8, kAny));
  SHOW(cudaMemcpy(a.device, a.device + 4, 8, kWithin));
  SHOW(cudaMemset(a.device + 4090, 0, 8));
  SHOW(cudaMemset(nullptr, 0, 0));
  SHOW(cudaMemset(nullptr, 0, 8));
  SHOW(cudaMemset(a.pinned, 0x141, 8));
  SHOW(cudaMemset(a.managed, 0x142, 8));
  SHOW(cudaMemset(a.pageable, 0, 8));
  SHOW(std::string(a.pinned, 8) + std::string(a.managed, 8));
  EACH(int, device, 0, -1, 77)
    EACH(size_t, bytes, 0, 8) {
      SHOW(cudaMemcpyPeer(a.device, device, b.device, 0, bytes));
      SHOW(cudaMemcpyPeerAsync(a.device, 0, b.device, device, bytes));
    }
  SHOW(cudaMemcpyPeer(a.device, 0, b.pinned, 0, 8));
  SHOW(cudaMemcpyPeer(a.device, 0, b.managed, 0, 8));
  SHOW(cudaMemcpyPeer(a.device, 0, b.pageable, 0, 8));
}

CASE(pitches) {
  const Buffers a, b;
  EACH(size_t, pitch, 0, 7, 8, 4089, size_t{1} << 31)
    EACH(size_t, height, 0, 1, 2) {
      SHOW(cudaMemcpy2D(a.device, pitch, b.pageable, 8, 8, height, kIn));
      SHOW(cudaMemcpy2DAsync(a.pinned, 8, b.device, pitch, 8, height, kOut));
      SHOW(cudaMemset2D(a.device, pitch, 0, 8, height));
    }
  SHOW(cudaMemcpy2D(a.device, 8, b.device, 8, 8, 2, cudaMemcpyKind(5)));
  SHOW(cudaMemcpy2D(nullptr, 8, nullptr, 8, 0, 2, kIn));
}

static cudaError_t copy_volume(cudaPitchedPtr to, cudaPos at, cudaExtent extent, int kind = kWithin) {
  static char* const from = Buffers().device;
  cudaMemcpy3DParms job = {};
  job.srcPtr = make_cudaPitchedPtr(from, 32, 32, 8);
  job.dstPtr = to, job.dstPos = at, job.extent = extent, job.kind = cudaMemcpyKind(kind);
  return cudaMemcpy3D(&job);
}

CASE(volumes) {
  const cudaPitchedPtr to = {Buffers().device, 16, 8, 4}, narrow = {to.ptr, 4, 4, 4},
                       flat = {to.ptr, 16, 8, 0};
  SHOW(copy_volume(to, {0, 0, 0}, {8, 4, 2}));
  SHOW(copy_volume(to, {0, 0, 0}, {16, 4, 2}));
  SHOW(copy_volume(to, {0, 0, 0}, {17, 4, 2}));
  SHOW(copy_volume(to, {0, 0, 0}, {17, 1, 1}));
  SHOW(copy_volume(to, {9, 0, 0}, {8, 4, 2}));
  SHOW(copy_volume(to, {9, 0, 0}, {8, 1, 1}));
  SHOW(copy_volume(to, {0, 0, 0}, {8, 5, 2}));
  SHOW(copy_volume(to, {0, 0, 0}, {8, 5, 1}));
  SHOW(copy_volume(to, {0, 1, 0}, {8, 4, 2}));
  SHOW(copy_volume(to, {0, 1, 0}, {8, 4, 1}));
  SHOW(copy_volume(to, {0, 1, 1}, {8, 4, 1}));
  SHOW(copy_volume(to, {0, 0, 0}, {8, 4, 0}));
  SHOW(copy_volume(to, {0, 0, 0}, {8, 4, 2}, 5));
  SHOW(copy_volume(to, {0, 0, 0}, {8, 4, 0}, 5));
  SHOW(copy_volume(narrow, {0, 0, 0}, {8, 4, 2}));
  SHOW(copy_volume(flat, {0, 0, 0}, {8, 4, 1}));
  SHOW(copy_volume(flat, {0, 0, 0}, {8, 4, 2}));
  SHOW(copy_volume({}, {0, 0, 0}, {8, 4, 2}));
  SHOW(copy_volume({}, {0, 0, 0}, {0, 0, 0}));
  SHOW(cudaMemcpy3D(nullptr));
  SHOW(cudaMemset3D(to, 0, {16, 4, 2}));
  SHOW(cudaMemset3D(to, 0, {17, 4, 2}));
  SHOW(cudaMemset3D(to, 0, {17, 1, 1}));
  SHOW(cudaMemset3D(to, 0, {8, 5, 2}));
  SHOW(cudaMemset3D(to, 0, {8, 5, 1}));
  SHOW(cudaMemset3D(flat, 0, {8, 4, 2}));
  SHOW(cudaMemset3D({}, 0, {8, 4, 0}));
  // A refused copy or memset changes nothing, though its first slices would fit.
  SHOW(cudaMemset(to.ptr, 1, 4096));
  SHOW(copy_volume(to, {0, 0, 63}, {8, 4, 2}));
  SHOW(cudaMemset3D(to, 0, {8, 4, 65}));
  SHOW(fetch(static_cast<int*>(to.ptr), 1));
  SHOW(fetch(static_cast<int*>(to.ptr) + 63 * 16, 1));
}

CASE(symbols) {
  const Buffers a;
  int value = 0;
  size_t bytes = 0;
  void* address = nullptr;
  GET(bytes, cudaGetSymbolSize(&bytes, constants));
  SHOW(cudaGetSymbolSize(&bytes, value));
  SHOW(cudaGetSymbolAddress(&address, value));
  SHOW(cudaGetSymbolAddress(&address, static_cast<const void*>(nullptr)));
  SHOW(cudaGetSymbolAddress(&address, (const void*)nothing));
  GET(value, cudaMemcpyFromSymbol(&value, constants, 4, 12));
  EACH(size_t, offset, 13, 16, 17)
    EACH(size_t, count, 0, 4) SHOW(cudaMemcpyToSymbol(table, &value, count, offset));
  SHOW(cudaMemcpyToSymbol(value, &value, 0));
  SHOW(cudaMemcpyToSymbol(value, &value, 4));
  EACH(int, kind, 0, 1, 2, 3, 4, 5) {
    SHOW(cudaMemcpyToSymbol(table, a.managed, 4, 0, cudaMemcpyKind(kind)));
    SHOW(cudaMemcpyFromSymbol(a.managed, table, 4, 0, cudaMemcpyKind(kind)));
    SHOW(cudaMemcpyToSymbolAsync(table, a.managed, 4, 0, cudaMemcpyKind(kind), nullptr));
    SHOW(cudaMemcpyFromSymbolAsync(a.managed, table, 4, 0, cudaMemcpyKind(kind), nullptr));
  }
}

CASE(what_waits) {
  const Buffers a, b;
  const cudaStream_t legacy = nullptr, apart = new_stream(cudaStreamNonBlocking);
  WAITS(legacy, cudaMemcpy(a.device, b.pageable, 8, kIn));
  WAITS(legacy, cudaMemcpy(a.device, b.pinned, 8, kIn));
  WAITS(legacy, cudaMemcpy(a.pinned, b.device, 8, kOut));
  WAITS(legacy, cudaMemcpy(a.pageable, b.pageable, 8, kHostToHost));
  WAITS(legacy, cudaMemcpy(a.managed, b.device, 8, kAny));
  WAITS(legacy, cudaMemcpy(a.device, b.managed, 8, kAny));
  WAITS(legacy, cudaMemcpy(a.managed, b.managed, 8, kWithin));
  PASSES(legacy, cudaMemcpy(a.device, b.device, 8, kWithin));
  PASSES(legacy, cudaMemcpy(a.device, b.device, 8, kAny));
  PASSES(legacy, cudaMemcpy2D(a.device, 16, b.device, 16, 8, 2, kWithin));
  PASSES(legacy, cudaMemcpyPeer(a.device, 0, b.device, 0, 8));
  PASSES(legacy, cudaMemset(a.device, 0, 8));
  WAITS(legacy, cudaMemset(a.pinned, 0, 8));
  WAITS(legacy, cudaMemset(a.managed, 0, 8));
  PASSES(apart, cudaMemcpy(a.pageable, b.device, 8, kOut));
  PASSES(apart, cudaMemcpyAsync(a.device, b.pinned, 8, kIn, apart));
  PASSES(apart, cudaMemcpyAsync(a.pinned, b.device, 8, kOut, apart));
  PASSES(apart, cudaMemcpyAsync(a.device, b.pageable, 8, kIn, apart));
  PASSES(apart, cudaMemcpyAsync(a.managed, b.pageable, 8, kAny, apart));
  WAITS(apart, cudaMemcpyAsync(a.pageable, b.device, 8, kOut, apart));
  WAITS(apart, cudaMemcpyAsync(a.pinned, b.pinned, 8, kHostToHost, apart));
  WAITS(apart, cudaMemcpyAsync(a.pinned, b.pageable, 8, kHostToHost, apart));
  PASSES(apart, cudaMemcpyAsync(a.managed, b.managed, 8, kAny, apart));
  PASSES(apart, cudaMemcpyAsync(a.pinned, b.managed, 8, kAny, apart));
  PASSES(apart, cudaMemsetAsync(a.pinned, 0, 8, apart));
  char* large = nullptr;
  cudaMalloc(&large, 16 << 20);
  const std::vector<char> source(16 << 20);
  EACH(size_t, kib, 64, 65, 1024) PASSES(apart, cudaMemcpyAsync(large, source.data(), kib << 10, kIn, apart));
  EACH(size_t, kib, 16384) WAITS(apart, cudaMemcpyAsync(large, source.data(), kib << 10, kIn, apart));
}

CASE(pageable_memory_may_be_reused_at_once) {
  const cudaStream_t stream = new_stream();
  int *target = on_device<int>({0, 0}), source[] = {1, 0, 2};
  {
    const Hold hold(stream);
    SHOW(cudaMemcpy2DAsync(target, 4, source, 8, 4, 2, kIn, stream));
    source[0] = source[2] = 9;
  }
  SHOW(fetch(target, 2));
}
