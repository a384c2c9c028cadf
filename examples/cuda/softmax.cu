// Softmax of each row, by one warp that combines its lanes with shuffles.
#include "check.h"

template <typename Combine>
__device__ float across_warp(float value, Combine combine) {
  for (int bit = warpSize / 2; bit > 0; bit /= 2)
    value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, bit));
  return value;
}

__global__ void softmax(float* matrix, int rows, int columns) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  float* values = matrix + row * columns;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < columns; i += warpSize) top = fmaxf(top, values[i]);
  top = across_warp(top, [](float a, float b) { return fmaxf(a, b); });
  for (int i = threadIdx.x; i < columns; i += warpSize) sum += values[i] = expf(values[i] - top);
  sum = across_warp(sum, [](float a, float b) { return a + b; });
  for (int i = threadIdx.x; i < columns; i += warpSize) values[i] /= sum;
}

int main() {
  const int rows = 123, columns = 77;
  auto matrix = random_values<float>(rows * columns, -10, 10);
  float* result = to_device(matrix);
  softmax<<<blocks_for(rows, 4), dim3(32, 4)>>>(result, rows, columns);

  for (float* row = matrix.data(); row != matrix.data() + matrix.size(); row += columns) {
    double sum = 0;
    for (int i = 0; i < columns; ++i) sum += std::exp(double{row[i]});
    for (int i = 0; i < columns; ++i) row[i] = std::exp(double{row[i]}) / sum;
  }
  return compare("softmax", to_host(result, matrix.size()), matrix, 1e-6);
}
