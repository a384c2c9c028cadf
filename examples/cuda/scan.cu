// Running totals: within each warp by shuffles, within each block by shared memory, and then across blocks.
#include <numeric>

#include "check.h"

__device__ int scan_warp(int value) {
  for (int distance = 1; distance < warpSize; distance *= 2) {
    const int before = __shfl_up_sync(0xFFFFFFFF, value, distance);
    if (threadIdx.x % warpSize >= distance) value += before;
  }
  return value;
}

// A block has 32 warps, so one warp can scan their totals.
__global__ void scan_blocks(int* values, int* totals, int count) {
  __shared__ int warp_totals[32];
  const int i = blockIdx.x * blockDim.x + threadIdx.x, warp = threadIdx.x / warpSize;
  int value = scan_warp(i < count ? values[i] : 0);
  if (threadIdx.x % warpSize == warpSize - 1) warp_totals[warp] = value;
  __syncthreads();
  if (warp == 0) warp_totals[threadIdx.x] = scan_warp(warp_totals[threadIdx.x]);
  __syncthreads();
  if (warp > 0) value += warp_totals[warp - 1];
  if (i < count) values[i] = value;
  if (totals != nullptr && threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = value;
}

__global__ void add_earlier_blocks(int* values, const int* totals, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (blockIdx.x > 0 && i < count) values[i] += totals[blockIdx.x - 1];
}

int main() {
  const int count = 70'001, block = 1024, blocks = blocks_for(count, block);
  auto values = random_values<int>(count, -100, 100);
  int *scanned = to_device(values), *totals = to_device(std::vector<int>(blocks));
  scan_blocks<<<blocks, block>>>(scanned, totals, count);
  scan_blocks<<<1, block>>>(totals, nullptr, blocks);
  add_earlier_blocks<<<blocks, block>>>(scanned, totals, count);

  std::partial_sum(values.begin(), values.end(), values.begin());
  return compare("scan", to_host(scanned, count), values);
}
