// cuBLAS. Statuses are shown as numbers: 1 is not initialised, 7 invalid value, 11 mapping error, 13
// execution failed and 15 not supported.
#include <cublas_v2.h>

#include <cmath>

#include "probe.h"

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T;
constexpr auto kFloat = CUDA_R_32F;
const float zero = 0, one = 1, two = 2;

static cublasHandle_t new_handle() {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  return handle;
}

struct Operands {
  cublasHandle_t blas = new_handle();
  float* a = on_device<float>({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  float* b = on_device<float>({1, 10, 100, 1000, 2, 20, 200, 2000});
  float* c = on_device<float>({1, 1, 1, 1, 1, 1, 1, 1});
};

CASE(handles) {
  const auto [blas, a, b, c] = Operands();
  cudaStream_t stream = new_stream(), got = stream;
  GET(!got, cublasGetStream(blas, &got));
  SHOW(cublasSetStream(blas, stream));
  GET((got == stream), cublasGetStream(blas, &got));
  EACH(int, mode, 0, 1, 2, 3, 16, 17, 19, 32, 99) SHOW(cublasSetMathMode(blas, cublasMath_t(mode)));
  SHOW(cublasSetStream(nullptr, stream));
  SHOW(cublasGetStream(nullptr, &got));
  SHOW(cublasSetMathMode(nullptr, CUBLAS_DEFAULT_MATH));
  SHOW(cublasSgemm(nullptr, N, N, 1, 1, 1, &one, a, 1, b, 1, &one, c, 1));
  SHOW(cublasDestroy(nullptr));
  WAITS(stream, cublasDestroy(blas));
  SHOW(cublasGetStream(new_handle(), nullptr));
}

CASE(transfers) {
  float *device = on_device<float>({0, 0, 0, 0, 0, 0, 0, 0}), host[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  GET(fetch(device, 8), cublasSetVector(3, 4, host, 2, device, 3));
  GET(fetch(device, 8), cublasSetMatrix(2, 2, 4, host, 3, device, 4));
  GET(fetch(host, 8), cublasGetVector(2, 4, device, 4, host, 7));
  EACH(int, bad, 0, -1) {
    SHOW(cublasSetVector(bad, 4, host, 1, device, 1));
    SHOW(cublasSetVector(2, bad, host, 1, device, 1));
    SHOW(cublasSetVector(2, 4, host, bad, device, 1));
    SHOW(cublasGetVector(2, 4, device, 1, host, bad));
    SHOW(cublasSetMatrix(bad, 2, 4, host, 2, device, 2));
    SHOW(cublasSetMatrix(2, bad, 4, host, 2, device, 2));
    SHOW(cublasGetMatrix(2, 2, 4, device, bad, host, 2));
  }
  SHOW(cublasSetMatrix(2, 2, 4, host, 1, device, 2));
  SHOW(cublasSetMatrix(2, 1, 4, host, 1, device, 1));
  SHOW(cublasSetVector(2, 4, host, 1, nullptr, 1));
  SHOW(cublasSetVector(2, 4, host, 1, host + 4, 1));
  SHOW(cublasSetVector(8, 4, host, 1, device + 1, 1));
  SHOW(words(cudaGetLastError()));
}

CASE(products) {
  const auto [blas, a, b, c] = Operands();
  float* nans = on_device<float>({NAN, NAN, NAN, NAN});
  EACH(int, op, 0, 1, 2, 3, 9) {
    GET(fetch(c, 4), cublasSgemm(blas, cublasOperation_t(op), N, 2, 2, 2, &one, a, 2, b, 2, &zero, c, 2));
  }
  EACH(int, size, -1, 0) {
    GET(fetch(c, 4), cublasSgemm(blas, N, N, size, 2, 2, &one, a, 2, b, 2, &two, c, 2));
    GET(fetch(c, 4), cublasSgemm(blas, N, N, 2, size, 2, &one, a, 2, b, 2, &two, c, 2));
    GET(fetch(c, 4), cublasSgemm(blas, N, N, 2, 2, size, &one, a, 2, b, 2, &two, c, 2));
  }
  SHOW(cublasSgemm(blas, N, N, 2, 2, 2, &one, a, 1, b, 2, &one, c, 2));
  SHOW(cublasSgemm(blas, N, T, 2, 3, 2, &one, a, 2, b, 2, &one, c, 2));
  SHOW(cublasSgemm(blas, N, N, 2, 2, 2, &one, a, 2, b, 2, &one, c, 1));
  SHOW(cublasSgemm(blas, N, N, 0, 0, 0, &one, a, 0, b, 0, &one, c, 0));
  SHOW(cublasSgemm(blas, N, N, 0, 2, 2, nullptr, a, 2, b, 2, nullptr, c, 2));
  GET(fetch(c, 4), cublasSgemm(blas, N, N, 2, 2, 2, &zero, nans, 2, nans, 2, &two, c, 2));
  GET(fetch(nans, 4), cublasSgemm(blas, N, N, 2, 2, 2, &one, a, 2, b, 2, &zero, nans, 2));
  SHOW(cublasSgemm(blas, N, N, 2, 2, 2, nullptr, a, 2, b, 2, &one, c, 2));
  SHOW(cublasSgemm(blas, N, N, 2, 2, 2, &one, a, 2, b, 2, nullptr, c, 2));
  GET(fetch(c, 4), cublasSgemm(blas, N, N, 2, 2, 2, &zero, nullptr, 2, nullptr, 2, &two, c, 2));
  SHOW(cudaDeviceSynchronize());
}

CASE(a_null_matrix) {
  const auto [blas, a, b, c] = Operands();
  SHOW(cublasSgemm(blas, N, N, 2, 2, 2, &one, a, 2, b, 2, &one, nullptr, 2));
  SHOW(words(cudaDeviceSynchronize()));
  SHOW(cublasSgemm(blas, N, N, 2, 2, 2, &one, nullptr, 2, b, 2, &one, c, 2));
  SHOW(words(cudaDeviceSynchronize()));
}

CASE(batches) {
  const auto [blas, a, b, c] = Operands();
  EACH(int, count, -1, 0, 2)
    EACH(int, stride, 4, 0, -4) {
      GET(fetch(c, 8), cublasSgemmStridedBatched(blas, N, N, 2, 2, 2, &one, a + 4, 2, stride, b, 2, 4, &zero,
                                                 c, 2, 4, count));
    }
  GET(fetch(c, 8),
      cublasSgemmStridedBatched(blas, N, N, 2, 2, 2, &one, a, 2, 4, b, 2, 4, &zero, c + 4, 2, -4, 2));
}

CASE(vectors) {
  const auto [blas, a, b, c] = Operands();
  EACH(int, op, 0, 1)
    EACH(int, incx, 1, 2, -1, -2)
      EACH(int, incy, 1, -2) {
        float* y = on_device<float>({1, 2, 3, 4, 5});
        GET(fetch(y, 5), cublasSgemv(blas, cublasOperation_t(op), 2, 3, &one, a, 4, b, incx, &two, y, incy));
      }
  EACH(int, op, 2, 3, 9) SHOW(cublasSgemv(blas, cublasOperation_t(op), 2, 2, &one, a, 2, b, 1, &zero, c, 1));
  EACH(int, size, -1, 0) {
    GET(fetch(c, 2), cublasSgemv(blas, N, 2, size, &one, a, 2, b, 1, &two, c, 1));
    GET(fetch(c, 2), cublasSgemv(blas, T, size, 2, &one, a, 2, b, 1, &two, c, 1));
  }
  SHOW(cublasSgemv(blas, N, 2, 2, &one, a, 1, b, 1, &two, c, 1));
  SHOW(cublasSgemv(blas, T, 3, 2, &one, a, 2, b, 1, &two, c, 1));
}

CASE(typed_products) {
  const auto [blas, a, b, c] = Operands();
  const auto multiply = [&, blas = blas, a = a, b = b, c = c](int compute, int algorithm, int type = kFloat) {
    return cublasGemmEx(blas, N, N, 2, 2, 2, &one, a, kFloat, 2, b, cudaDataType(type), 2, &zero, c, kFloat,
                        2, cublasComputeType_t(compute), cublasGemmAlgo_t(algorithm));
  };
  EACH(int, compute, 0, 1, 2, 64, 65, 68, 69, 70, 71, 72, 74, 75, 77, 99)
    GET(fetch(c, 4), multiply(compute, -1));
  EACH(int, algorithm, -2, 0, 23, 24, 98, 99, 115, 116) SHOW(multiply(CUBLAS_COMPUTE_32F, algorithm));
  EACH(int, type, 1, 2, 99) SHOW(multiply(CUBLAS_COMPUTE_32F, -1, type));
  double *wide = on_device<double>({3, 0}), half = 0.5, none = 0;
  GET(fetch(wide, 2),
      cublasGemmEx(blas, N, N, 1, 1, 1, &half, wide, CUDA_R_64F, 1, wide, CUDA_R_64F, 1, &none, wide + 1,
                   CUDA_R_64F, 1, cublasComputeType_t(70), CUBLAS_GEMM_DEFAULT));
}

CASE(streams_and_faults) {
  const auto [blas, a, b, c] = Operands();
  const cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  cublasSetStream(blas, stream);
  GET(fetch(c, 1), cublasSgemm(blas, N, N, 1, 1, 1, &one, a, 1, b, 1, &one, c, 1));
  PASSES(stream, cublasSgemm(blas, N, N, 1, 1, 1, &one, a, 1, b, 1, &one, c, 1));
  store<<<1, 1>>>(nullptr, 1);
  cudaDeviceSynchronize();
  cublasHandle_t late = nullptr;
  SHOW(cublasSgemm(blas, N, N, 1, 1, 1, &one, a, 1, b, 1, &one, c, 1));
  SHOW(cublasCreate(&late));
}
