#include "gpu/device/matrix_unit.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <mutex>
#include <shared_mutex>

namespace cnuas::gpu {
namespace {

// From the CBLAS standard.
constexpr int kColumnMajor = 102, kAsItIs = 111, kTransposed = 112;

std::shared_mutex running_products;

void* load(const char* name) {
#if defined(__x86_64__)
  // OpenBLAS takes QEMU's plain processor for an early Opteron, and then uses 3DNow, which it lacks.
  if (!__builtin_cpu_supports("ssse3")) setenv("OPENBLAS_CORETYPE", "Prescott", 0);
#endif
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) {
    throw DeviceError(Status::kNotSupported, "the matrix unit needs OpenBLAS; install Debian's libopenblas0");
  }
  return function;
}

template <typename T>
void multiply(const char* name, const MatrixProduct& product, const void* a, const void* b, void* c) {
  using Gemm = void(int order, int transpose_a, int transpose_b, int m, int n, int k, T alpha, const void* a,
                    int lda, const void* b, int ldb, T beta, void* c, int ldc);
  static Gemm* const gemm = reinterpret_cast<Gemm*>(load(name));
  gemm(kColumnMajor, product.a.transposed != 0 ? kTransposed : kAsItIs,
       product.b.transposed != 0 ? kTransposed : kAsItIs, product.m, product.n, product.k,
       static_cast<T>(product.alpha), a, product.a.leading, b, product.b.leading,
       static_cast<T>(product.beta), c, product.c.leading);
}

// C's one row is A's one row times op(B), so as a column it is op(B) transposed times A's.
void multiply_vector(const MatrixProduct& product, const void* a, const void* b, void* c) {
  using Gemv = void(int order, int transpose, int rows, int columns, float alpha, const void* matrix,
                    int leading, const void* x, int incx, float beta, void* y, int incy);
  static Gemv* const gemv = reinterpret_cast<Gemv*>(load("cblas_sgemv"));
  const bool transposed = product.b.transposed != 0;
  gemv(kColumnMajor, transposed ? kAsItIs : kTransposed, transposed ? product.n : product.k,
       transposed ? product.k : product.n, static_cast<float>(product.alpha), b, product.b.leading, a,
       product.a.leading, static_cast<float>(product.beta), c, product.c.leading);
}

}  // namespace

void check_sizes(const MatrixProduct& product) {
  const auto& [m, n, k, alpha, beta, a, b, c, is_double, is_of_vectors] = product;
  if (is_of_vectors != 0) {
    if (m == 1 && n >= 0 && k >= 0 && b.leading >= std::max(1, b.transposed != 0 ? n : k) && a.leading != 0 &&
        c.leading != 0 && (a.transposed | c.transposed | is_double) == 0)
      return;
    throw DeviceError(
        Status::kInvalidValue,
        fmt::format("a product with a vector cannot have lda={}, incx={}, incy={}, or a negative size: "
                    "lda is at least m, and no step may be 0",
                    b.leading, a.leading, c.leading));
  }
  if (m < 0 || n < 0 || k < 0 || a.leading < std::max(1, a.transposed != 0 ? k : m) ||
      b.leading < std::max(1, b.transposed != 0 ? n : k) || c.leading < std::max(1, m) || c.transposed != 0) {
    throw DeviceError(
        Status::kInvalidValue,
        fmt::format("a product with m={}, n={}, k={} cannot have lda={}, ldb={}, ldc={}: no size may be "
                    "negative, and each leading dimension is at least its matrix's stored rows",
                    m, n, k, a.leading, b.leading, c.leading));
  }
}

void wait_for_running_products() { const std::lock_guard alone(running_products); }

void multiply_matrices(const MatrixProduct& product, const void* a, const void* b, void* c,
                       const std::atomic<bool>& stop) {
  const std::shared_lock running(running_products);
  if (stop) throw DeviceError(Status::kLaunchFailure, "");
  if (product.is_of_vectors != 0) return multiply_vector(product, a, b, c);
  product.is_double != 0 ? multiply<double>("cblas_dgemm", product, a, b, c)
                         : multiply<float>("cblas_sgemm", product, a, b, c);
}

}  // namespace cnuas::gpu
