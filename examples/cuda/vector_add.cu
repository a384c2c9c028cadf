// The first CUDA program, on managed memory.
#include "check.h"

__global__ void add(const float* a, const float* b, float* sum, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];
}

int main() {
  const int count = 100'003;
  const auto a = random_values<float>(count, -1, 1), b = random_values<float>(count, -1, 1);
  float* sum = nullptr;
  CHECK(cudaMallocManaged(&sum, count * sizeof(float)));
  add<<<blocks_for(count, 256), 256>>>(to_device(a), to_device(b), sum, count);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());

  std::vector<float> wanted(count);
  for (int i = 0; i < count; ++i) wanted[i] = a[i] + b[i];
  return compare("vector_add", std::vector<float>(sum, sum + count), wanted);
}
