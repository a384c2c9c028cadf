#include <stdio.h>

__global__ void answer(int* result) { *result = ANSWER; }

int main() {
  int* result = nullptr;
  if (cudaMallocManaged(&result, sizeof *result) != cudaSuccess) return 1;
  answer<<<1, 1>>>(result);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  printf("the kernel says %d\n", *result);
}
