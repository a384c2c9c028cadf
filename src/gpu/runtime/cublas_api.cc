#include "gpu/device/matrix_unit.h"
#include "gpu/include/cublas_v2.h"
#include "gpu/runtime/runtime.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

struct cublasContext {
  cudaStream_t stream = nullptr;
};

namespace {

template <typename Body>
cublasStatus_t blas(cublasHandle_t handle, Body body, const char* function = __builtin_FUNCTION()) noexcept {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  try {
    body();
    return CUBLAS_STATUS_SUCCESS;
  } catch (...) {
    return report_exception(function) == cudaErrorInvalidValue ? CUBLAS_STATUS_INVALID_VALUE
                                                               : CUBLAS_STATUS_EXECUTION_FAILED;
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

template <typename T>
cublasStatus_t multiply(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                        int n, int k, const T* alpha, const T* a, int lda, long long stride_a, const T* b,
                        int ldb, long long stride_b, const T* beta, T* c, int ldc, long long stride_c,
                        int count, const char* function = __builtin_FUNCTION()) {
  const auto submit = [&] {
    const MatrixProduct first{m,
                              n,
                              k,
                              scalar(alpha),
                              scalar(beta),
                              matrix(a, lda, transa),
                              matrix(b, ldb, transb),
                              matrix(c, ldc, CUBLAS_OP_N),
                              std::is_same_v<T, double>};
    check_sizes(first);
    if (count < 0) refuse(cudaErrorInvalidValue, "the batch count is negative");
    const Stream stream = the_runtime().stream(handle->stream);
    stream.session->submit(stream, [=, device = &stream.session->device()] {
      MatrixProduct product = first;
      for (int done = 0; done < count; ++done) {
        device->multiply(product);
        product.a.address += stride_a * sizeof(T);
        product.b.address += stride_b * sizeof(T);
        product.c.address += stride_c * sizeof(T);
      }
    });
  };
  return blas(handle, submit, function);
}

cublasStatus_t copy_columns(int rows, int columns, int element_bytes, const void* from, int from_leading,
                            void* to, int to_leading, cudaMemcpyKind kind) {
  if (rows < 0 || columns < 0 || element_bytes <= 0 || from_leading <= 0 || to_leading <= 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  const size_t size = element_bytes;
  const bool packed = from_leading == rows && to_leading == rows;
  const cudaError_t error =
      packed ? cudaMemcpy(to, from, size * rows * columns, kind)
             : cudaMemcpy2D(to, size * to_leading, from, size * from_leading, size * rows, columns, kind);
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const cudaError_t error = api([&] {
    the_runtime().session();
    cublasHandle_t& made = out(handle);
    made = new cublasContext;
  });
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return blas(handle, [&] { delete handle; });
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return blas(handle, [&] { handle->stream = stream; });
}
cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  return blas(handle, [&] { out(stream) = handle->stream; });
}
// Every mode permits full precision, which is all that there is.
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t) {
  return blas(handle, [] {});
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
  return multiply(handle, transa, transb, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc,
                  stride_c, count);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const float* alpha, const float* a, int lda, const float* b, int ldb,
                           const float* beta, float* c, int ldc) {
  return multiply(handle, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const double* alpha, const double* a, int lda, const double* b,
                           int ldb, const double* beta, double* c, int ldc) {
  return multiply(handle, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                            int n, int k, const void* alpha, const void* a, cudaDataType type_a, int lda,
                            const void* b, cudaDataType type_b, int ldb, const void* beta, void* c,
                            cudaDataType type_c, int ldc, int compute, cublasGemmAlgo_t) {
  if (type_a != CUDA_R_32F || type_b != CUDA_R_32F || type_c != CUDA_R_32F || compute == CUBLAS_COMPUTE_16F) {
    std::fputs("cnuas: cublasGemmEx: the matrices must be of CUDA_R_32F\n", stderr);
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const auto floats = [](const void* pointer) { return static_cast<const float*>(pointer); };
  return cublasSgemm(handle, transa, transb, m, n, k, floats(alpha), floats(a), lda, floats(b), ldb,
                     floats(beta), static_cast<float*>(c), ldc);
}

// A vector is a matrix of one row, whose leading dimension is its step.
cublasStatus_t cublasSgemv(cublasHandle_t handle, cublasOperation_t trans, int m, int n, const float* alpha,
                           const float* a, int lda, const float* x, int incx, const float* beta, float* y,
                           int incy) {
  const bool as_it_is = trans == CUBLAS_OP_N;
  return cublasSgemm(handle, CUBLAS_OP_N, as_it_is ? CUBLAS_OP_T : CUBLAS_OP_N, 1, as_it_is ? m : n,
                     as_it_is ? n : m, alpha, x, incx, a, lda, beta, y, incy);
}
