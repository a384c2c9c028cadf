// Sums an array with a tree in dynamic shared memory, launching again until one value is left.
#include <numeric>

#include "check.h"

__global__ void sum_blocks(const double* values, double* sums, int count) {
  extern __shared__ double partial[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[threadIdx.x] = i < count ? values[i] : 0;
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

int main() {
  const int block = 256;
  const auto values = random_values<double>(200'001, 0, 1);
  double* level = to_device(values);
  for (int count = values.size(); count > 1; count = blocks_for(count, block)) {
    double* sums = nullptr;
    CHECK(cudaMalloc(&sums, blocks_for(count, block) * sizeof(double)));
    sum_blocks<<<blocks_for(count, block), block, block * sizeof(double)>>>(level, sums, count);
    CHECK(cudaFree(level));
    level = sums;
  }
  return compare("reduction", to_host(level, 1), {std::accumulate(values.begin(), values.end(), 0.0)}, 1e-12);
}
