#include <cuda_runtime.h>

#include <cstdio>

void add_squares(int count, int* sum);

int main() {
  int* sum = nullptr;
  cudaDeviceProp device{};
  if (cudaMallocManaged(&sum, sizeof *sum) != cudaSuccess) return 1;
  *sum = 0;
  add_squares(100, sum);
  if (cudaDeviceSynchronize() != cudaSuccess || cudaGetDeviceProperties(&device, 0) != cudaSuccess) return 1;
  std::printf("The first 100 squares add up to %d on %s.\n", *sum, device.name);
}
