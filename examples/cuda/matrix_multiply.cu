// A tiled product of row-major matrices, and the same product from cuBLAS.
#include <cublas_v2.h>

#include "check.h"

template <int kTile>
__global__ void multiply(const float* a, const float* b, float* c, int rows, int inner, int columns) {
  __shared__ float a_tile[kTile][kTile], b_tile[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * kTile + y, column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int start = 0; start < inner; start += kTile) {
    a_tile[y][x] = row < rows && start + x < inner ? a[row * inner + start + x] : 0;
    b_tile[y][x] = start + y < inner && column < columns ? b[(start + y) * columns + column] : 0;
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < rows && column < columns) c[row * columns + column] = sum;
}

int main() {
  const int rows = 100, inner = 70, columns = 90;
  const auto a = random_values<float>(rows * inner, -1, 1), b = random_values<float>(inner * columns, -1, 1);
  std::vector<float> wanted(rows * columns);
  float *on_a = to_device(a), *on_b = to_device(b), *tiled = to_device(wanted),
        *from_blas = to_device(wanted);
  multiply<16><<<dim3(blocks_for(columns, 16), blocks_for(rows, 16)), dim3(16, 16)>>>(on_a, on_b, tiled, rows,
                                                                                      inner, columns);
  // cuBLAS is column-major, so it sees each matrix transposed, and is asked for B A.
  const float one = 1, zero = 0;
  cublasHandle_t blas;
  if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS ||
      cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, inner, &one, on_b, columns, on_a, inner,
                  &zero, from_blas, columns) != CUBLAS_STATUS_SUCCESS) {
    return 1;
  }
  cublasDestroy(blas);

  for (int i = 0; i < rows * columns; ++i) {
    for (int k = 0; k < inner; ++k) wanted[i] += a[i / columns * inner + k] * b[k * columns + i % columns];
  }
  return compare("matrix_multiply", to_host(tiled, wanted.size()), wanted, 1e-5) |
         compare("cublasSgemm", to_host(from_blas, wanted.size()), wanted, 1e-5);
}
