#include "gpu/device/matrix_unit.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

namespace cnuas::gpu {
namespace {

// From the CBLAS standard.
constexpr int kColumnMajor = 102, kAsItIs = 111, kTransposed = 112;
using Sgemm = void(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                   const float* a, int lda, const float* b, int ldb, float beta, float* c, int ldc);

Sgemm* load_sgemm() {
#if defined(__x86_64__)
  // OpenBLAS takes QEMU's plain processor for an early Opteron, and then uses 3DNow, which it lacks.
  if (!__builtin_cpu_supports("ssse3")) setenv("OPENBLAS_CORETYPE", "Prescott", 0);
#endif
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, "cblas_sgemm") : nullptr;
  if (function == nullptr) {
    throw DeviceError(Status::kNotSupported, "the matrix unit needs OpenBLAS; install Debian's libopenblas0");
  }
  return reinterpret_cast<Sgemm*>(function);
}

}  // namespace

void check_sizes(const MatrixProduct& product) {
  const auto& [m, n, k, alpha, beta, a, b, c] = product;
  if (m < 0 || n < 0 || k < 0 || a.leading < std::max(1, a.transposed != 0 ? k : m) ||
      b.leading < std::max(1, b.transposed != 0 ? n : k) || c.leading < std::max(1, m) || c.transposed != 0) {
    throw DeviceError(
        Status::kInvalidValue,
        fmt::format("a product with m={}, n={}, k={} cannot have lda={}, ldb={}, ldc={}: no size may be "
                    "negative, and each leading dimension is at least its matrix's stored rows",
                    m, n, k, a.leading, b.leading, c.leading));
  }
}

void multiply_matrices(const MatrixProduct& product, const float* a, const float* b, float* c) {
  static Sgemm* const sgemm = load_sgemm();
  sgemm(kColumnMajor, product.a.transposed != 0 ? kTransposed : kAsItIs,
        product.b.transposed != 0 ? kTransposed : kAsItIs, product.m, product.n, product.k, product.alpha, a,
        product.a.leading, b, product.b.leading, product.beta, c, product.c.leading);
}

}  // namespace cnuas::gpu
