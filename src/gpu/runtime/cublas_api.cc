// cuBLAS, on the matrix unit.
#include <algorithm>

#include "gpu/device/matrix_unit.h"
#include "gpu/driver/copies.h"
#include "gpu/include/cublas_v2.h"
#include "gpu/runtime/library_handle.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

// CUBLAS_GEMM_ALGO23 and CUBLAS_GEMM_ALGO15_TENSOR_OP.
constexpr int kLastAlgorithm = 23, kLastTensorAlgorithm = 115;

Handles<cublasHandle_t, LibraryHandle>& handles() {
  static auto& only = *new Handles<cublasHandle_t, LibraryHandle>("handle");
  return only;
}

template <typename Body>
cublasStatus_t blas(cublasHandle_t handle, Body body, const char* function = __builtin_FUNCTION()) noexcept {
  LibraryHandle found;
  if (attempt([&] { found = handles().get(handle); }, function) != cudaSuccess)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  switch (attempt([&] { body(found); }, function)) {
    case cudaSuccess: return CUBLAS_STATUS_SUCCESS;
    case cudaErrorInvalidValue: return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorNotSupported: return CUBLAS_STATUS_NOT_SUPPORTED;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

template <typename T>
T scalar(const T* pointer) {
  if (reinterpret_cast<std::uint64_t>(pointer) >= kGlobalBase)
    refuse(cudaErrorInvalidValue, "alpha and beta must be in host memory");
  return out(pointer);
}

MatrixProduct::Matrix matrix(const void* pointer, int leading, cublasOperation_t operation) {
  if (static_cast<unsigned>(operation) > CUBLAS_OP_C)
    refuse(cudaErrorInvalidValue, "an operation is not CUBLAS_OP_N, _T or _C");
  return {reinterpret_cast<std::uint64_t>(pointer), leading, operation != CUBLAS_OP_N};
}

struct Batch {
  long long stride_a = 0, stride_b = 0, stride_c = 0;
  int count = 1;
};

// The product comes with its sizes and matrices, and alpha and beta are read only if there is work to do.
template <typename T>
void submit(const LibraryHandle& handle, MatrixProduct product, const T* alpha, const T* beta,
            const Batch& batch = {}) {
  product.is_double = std::is_same_v<T, double>;
  check_sizes(product);
  if (batch.count < 0) refuse(cudaErrorInvalidValue, "the batch count is negative");
  if (product.m == 0 || product.n == 0 || batch.count == 0 || (product.is_of_vectors != 0 && product.k == 0))
    return;
  product.alpha = scalar(alpha);
  product.beta = scalar(beta);
  if (product.alpha == 0) {
    // BLAS then does not read A or B, which may be null or hold NaNs. C is only scaled, in whatever order.
    product.k = product.is_of_vectors = 0;
    product.a.leading = product.m;
    product.c.leading = std::abs(product.c.leading);
  }
  if (product.c.address == 0 || (product.k != 0 && (product.a.address == 0 || product.b.address == 0)))
    refuse(cudaErrorInvalidValue, "a matrix is null");
  const Stream stream = handle.stream_for_work();
  stream.session->submit(stream, [product, batch, device = &stream.session->device()]() mutable {
    for (int done = 0; done < batch.count; ++done) {
      device->multiply(product);
      product.a.address += batch.stride_a * sizeof(T);
      product.b.address += batch.stride_b * sizeof(T);
      product.c.address += batch.stride_c * sizeof(T);
    }
  });
}

MatrixProduct product_of(cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                         const void* a, int lda, const void* b, int ldb, void* c, int ldc) {
  return {.m = m,
          .n = n,
          .k = k,
          .a = matrix(a, lda, transa),
          .b = matrix(b, ldb, transb),
          .c = matrix(c, ldc, CUBLAS_OP_N)};
}

cublasStatus_t copy_columns(int rows, int columns, int element_bytes, const void* from, int from_leading,
                            void* to, int to_leading, cudaMemcpyKind kind,
                            const char* function = __builtin_FUNCTION()) {
  if (rows < 0 || columns < 0 || element_bytes <= 0 || from_leading <= 0 || to_leading <= 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  const size_t size = element_bytes, width = size * rows, height = columns;
  const auto copy = [&] {
    if (from_leading == rows && to_leading == rows) return copy_bytes(to, from, width * height, kind);
    copy_rows({to, size * to_leading}, {from, size * from_leading}, {width, height, 1}, kind);
  };
  return attempt(copy, function) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

bool is_one_of(int value, std::initializer_list<int> choices) {
  return std::count(choices.begin(), choices.end(), value) > 0;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const cudaError_t error = attempt([&] {
    cublasHandle_t& made = out(handle);
    made = handles().add({the_driver().session()});
  });
  if (error == cudaSuccess) return CUBLAS_STATUS_SUCCESS;
  return handle == nullptr ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_NOT_INITIALIZED;
}

// cuBLAS frees device memory here, and so waits for the device.
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return blas(handle, [&](const LibraryHandle& found) {
    if (const std::shared_ptr<Session> session = found.session.lock()) {
      for (const Mark& mark : session->everything()) mark.wait();
    }
    handles().remove(handle);
  });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return blas(handle, [&](const LibraryHandle&) {
    the_driver().stream(stream);
    handles().change(handle, [&](LibraryHandle& kept) { kept.stream = stream; });
  });
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  return blas(handle, [&](const LibraryHandle& found) { out(stream) = found.stream; });
}

// Every mode permits full precision, which is all that there is.
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return blas(handle, [&](const LibraryHandle&) {
    check_choice(mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, CUBLAS_DEFAULT_MATH,
                 CUBLAS_TF32_TENSOR_OP_MATH, "a cublasMath_t");
  });
}

cublasStatus_t cublasSetVector(int count, int element_bytes, const void* from, int from_step, void* to,
                               int to_step) {
  return copy_columns(1, count, element_bytes, from, from_step, to, to_step, cudaMemcpyHostToDevice);
}

cublasStatus_t cublasGetVector(int count, int element_bytes, const void* from, int from_step, void* to,
                               int to_step) {
  return copy_columns(1, count, element_bytes, from, from_step, to, to_step, cudaMemcpyDeviceToHost);
}

cublasStatus_t cublasSetMatrix(int rows, int columns, int element_bytes, const void* from, int from_leading,
                               void* to, int to_leading) {
  return copy_columns(rows, columns, element_bytes, from, from_leading, to, to_leading,
                      cudaMemcpyHostToDevice);
}

cublasStatus_t cublasGetMatrix(int rows, int columns, int element_bytes, const void* from, int from_leading,
                               void* to, int to_leading) {
  return copy_columns(rows, columns, element_bytes, from, from_leading, to, to_leading,
                      cudaMemcpyDeviceToHost);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k, const float* alpha,
                                         const float* a, int lda, long long stride_a, const float* b, int ldb,
                                         long long stride_b, const float* beta, float* c, int ldc,
                                         long long stride_c, int count) {
  return blas(handle, [&](const LibraryHandle& found) {
    submit(found, product_of(transa, transb, m, n, k, a, lda, b, ldb, c, ldc), alpha, beta,
           {stride_a, stride_b, stride_c, count});
  });
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const float* alpha, const float* a, int lda, const float* b, int ldb,
                           const float* beta, float* c, int ldc) {
  return blas(handle, [&](const LibraryHandle& found) {
    submit(found, product_of(transa, transb, m, n, k, a, lda, b, ldb, c, ldc), alpha, beta);
  });
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const double* alpha, const double* a, int lda, const double* b,
                           int ldb, const double* beta, double* c, int ldc) {
  return blas(handle, [&](const LibraryHandle& found) {
    submit(found, product_of(transa, transb, m, n, k, a, lda, b, ldb, c, ldc), alpha, beta);
  });
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                            int n, int k, const void* alpha, const void* a, cudaDataType type_a, int lda,
                            const void* b, cudaDataType type_b, int ldb, const void* beta, void* c,
                            cudaDataType type_c, int ldc, int compute, cublasGemmAlgo_t algorithm) {
  return blas(handle, [&](const LibraryHandle& found) {
    const MatrixProduct product = product_of(transa, transb, m, n, k, a, lda, b, ldb, c, ldc);
    if ((algorithm < CUBLAS_GEMM_DEFAULT || algorithm > kLastAlgorithm) &&
        (algorithm < CUBLAS_GEMM_DEFAULT_TENSOR_OP || algorithm > kLastTensorAlgorithm))
      refuse(cudaErrorInvalidValue, "there is no such algorithm");
    const auto all_are = [&](cudaDataType type) {
      return type_a == type && type_b == type && type_c == type;
    };
    if (all_are(CUDA_R_32F) &&
        is_one_of(compute,
                  {CUDA_R_32F, CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_COMPUTE_32F_FAST_16F,
                   CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_COMPUTE_32F_FAST_TF32}))
      return submit(found, product, static_cast<const float*>(alpha), static_cast<const float*>(beta));
    if (all_are(CUDA_R_64F) &&
        is_one_of(compute, {CUDA_R_64F, CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC}))
      return submit(found, product, static_cast<const double*>(alpha), static_cast<const double*>(beta));
    refuse(cudaErrorNotSupported,
           "the matrices and the computation must all be of 32-bit floats, or all of 64-bit");
  });
}

// A vector is a matrix of one row, whose leading dimension is its step.
cublasStatus_t cublasSgemv(cublasHandle_t handle, cublasOperation_t trans, int m, int n, const float* alpha,
                           const float* a, int lda, const float* x, int incx, const float* beta, float* y,
                           int incy) {
  return blas(handle, [&](const LibraryHandle& found) {
    MatrixProduct product = product_of(CUBLAS_OP_N, trans, 1, m, n, x, incx, a, lda, y, incy);
    product.is_of_vectors = 1;
    // The row of x comes first, so the matrix is turned the other way.
    product.b.transposed = trans == CUBLAS_OP_N;
    if (trans != CUBLAS_OP_N) std::swap(product.n, product.k);
    submit(found, product, alpha, beta);
  });
}
