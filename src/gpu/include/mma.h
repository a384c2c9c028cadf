// Warp matrix operations. CUDA leaves a fragment's layout open: here lane L holds the elements L, L + 32 and
// so on of the matrix in row-major order, and a product is made of shuffles and single-precision arithmetic.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

#if defined(__CUDA__)
namespace nvcuda {
namespace wmma {

struct matrix_a {
  static __CNUAS_ANYWHERE constexpr int rows(int m, int, int) { return m; }
  static __CNUAS_ANYWHERE constexpr int columns(int, int, int k) { return k; }
};
struct matrix_b {
  static __CNUAS_ANYWHERE constexpr int rows(int, int, int k) { return k; }
  static __CNUAS_ANYWHERE constexpr int columns(int, int n, int) { return n; }
};
struct accumulator {
  static __CNUAS_ANYWHERE constexpr int rows(int m, int, int) { return m; }
  static __CNUAS_ANYWHERE constexpr int columns(int, int n, int) { return n; }
};

enum layout_t { mem_row_major, mem_col_major };
struct row_major {
  static constexpr layout_t layout = mem_row_major;
};
struct col_major {
  static constexpr layout_t layout = mem_col_major;
};

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  using element_type = T;
  static constexpr int columns = Use::columns(M, N, K);
  static constexpr int num_elements = Use::rows(M, N, K) * columns / 32;

  static __CNUAS_DEVICE unsigned row_of(int index) {
    return (index * 32 + __nvvm_read_ptx_sreg_laneid()) / columns;
  }
  static __CNUAS_DEVICE unsigned column_of(int index) {
    return (index * 32 + __nvvm_read_ptx_sreg_laneid()) % columns;
  }
  static __CNUAS_DEVICE size_t offset_of(int index, size_t leading, layout_t layout) {
    return layout == mem_row_major ? row_of(index) * leading + column_of(index)
                                   : column_of(index) * leading + row_of(index);
  }

  T x[num_elements];
};

template <class Fragment>
__CNUAS_DEVICE void fill_fragment(Fragment& matrix, typename Fragment::element_type value) {
  for (int index = 0; index < Fragment::num_elements; ++index) matrix.x[index] = value;
}

template <class Fragment>
__CNUAS_DEVICE void load_matrix_sync(Fragment& matrix, const typename Fragment::element_type* from,
                                     unsigned leading, layout_t layout) {
  __syncwarp();
  for (int index = 0; index < Fragment::num_elements; ++index)
    matrix.x[index] = from[Fragment::offset_of(index, leading, layout)];
}

template <class Use, int M, int N, int K, class T, class Layout>
__CNUAS_DEVICE void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& matrix, const T* from,
                                     unsigned leading) {
  load_matrix_sync(matrix, from, leading, Layout::layout);
}

template <class Fragment>
__CNUAS_DEVICE void store_matrix_sync(typename Fragment::element_type* to, const Fragment& matrix,
                                      unsigned leading, layout_t layout) {
  for (int index = 0; index < Fragment::num_elements; ++index)
    to[Fragment::offset_of(index, leading, layout)] = matrix.x[index];
  __syncwarp();
}

// D = A B + C.
template <int M, int N, int K, class Out, class In, class A, class B, class Addend>
__device__ void mma_sync(fragment<accumulator, M, N, K, Out>& d, const fragment<matrix_a, M, N, K, In, A>& a,
                         const fragment<matrix_b, M, N, K, In, B>& b,
                         const fragment<accumulator, M, N, K, Addend>& c) {
  using Sum = decltype(Out() + 0);
  const unsigned lane = __nvvm_read_ptx_sreg_laneid();
  Sum sums[M * N / 32];
#pragma unroll
  for (int index = 0; index < M * N / 32; ++index) sums[index] = c.x[index];
#pragma unroll
  for (int k = 0; k < K; ++k) {
    const Sum right = __shfl_sync(~0U, Sum(b.x[k * N / 32]), k * N % 32 + lane % N);
#pragma unroll
    for (int index = 0; index < M * N / 32; ++index) {
      // The lanes' rows of A lie in up to this many consecutive elements of the fragment.
      constexpr int kSpread = (K + N - 1) / N;
      const int first = index * K / N, wanted = d.row_of(index) * K + k;
      Sum left = 0;
#pragma unroll
      for (int held = first; held < first + kSpread; ++held) {
        const Sum offered = __shfl_sync(~0U, Sum(a.x[held]), wanted % 32);
        if (held == wanted / 32) left = offered;
      }
      sums[index] += left * right;
    }
  }
#pragma unroll
  for (int index = 0; index < M * N / 32; ++index) d.x[index] = sums[index];
}

}  // namespace wmma
}  // namespace nvcuda
#endif
