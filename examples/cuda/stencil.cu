// Heat spreads over a plate whose edges are held fixed. The weights are in constant memory.
#include <utility>

#include "check.h"

constexpr int kWidth = 130, kHeight = 75;
__constant__ float weights[2];

__host__ __device__ float relaxed(const float* cell, const float* weight) {
  return weight[0] * cell[0] + weight[1] * (cell[-1] + cell[1] + cell[-kWidth] + cell[kWidth]);
}

__global__ void relax(const float* before, float* after) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x >= kWidth - 1 || y >= kHeight - 1) return;
  after[y * kWidth + x] = relaxed(&before[y * kWidth + x], weights);
}

int main() {
  const float chosen[2] = {0.6F, 0.1F};
  CHECK(cudaMemcpyToSymbol(weights, chosen, sizeof chosen));
  auto plate = random_values<float>(kWidth * kHeight, 0, 100), next = plate;
  float *before = to_device(plate), *after = to_device(plate);
  for (int step = 0; step < 20; ++step) {
    relax<<<dim3(blocks_for(kWidth, 16), blocks_for(kHeight, 16)), dim3(16, 16)>>>(before, after);
    std::swap(before, after);
    for (int y = 1; y < kHeight - 1; ++y) {
      for (int x = 1; x < kWidth - 1; ++x) next[y * kWidth + x] = relaxed(&plate[y * kWidth + x], chosen);
    }
    plate.swap(next);
  }
  return compare("stencil", to_host(before, plate.size()), plate, 1e-5);
}
