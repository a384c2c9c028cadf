// Transposes through a shared tile, so that both the reads and the writes are in rows.
#include "check.h"

constexpr int kTile = 32;

__global__ void transpose(const float* __restrict__ in, float* __restrict__ out, int rows, int columns) {
  __shared__ float tile[kTile][kTile + 1];
  const int left = blockIdx.x * kTile, top = blockIdx.y * kTile, x = threadIdx.x;
  for (int y = threadIdx.y; y < kTile; y += blockDim.y) {
    if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
  }
  __syncthreads();
  for (int y = threadIdx.y; y < kTile; y += blockDim.y) {
    if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
  }
}

int main() {
  const int rows = 301, columns = 203;
  const auto matrix = random_values<float>(rows * columns, -1, 1);
  std::vector<float> wanted(matrix.size());
  float* out = to_device(wanted);
  transpose<<<dim3(blocks_for(columns, kTile), blocks_for(rows, kTile)), dim3(kTile, 8)>>>(
      to_device(matrix), out, rows, columns);
  for (int i = 0; i < rows * columns; ++i) wanted[i % columns * rows + i / columns] = matrix[i];
  return compare("transpose", to_host(out, wanted.size()), wanted);
}
