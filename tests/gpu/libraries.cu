// The headers that programs include beside the runtime's, and the rarer device functions.
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuComplex.h>
#include <cublasLt.h>
#include <curand.h>
#include <curand_kernel.h>
#include <mma.h>
#include <nvtx3/nvToolsExt.h>

#include "expect.h"

namespace cg = cooperative_groups;
namespace wmma = nvcuda::wmma;

__managed__ int totals[64];
__managed__ double moments[4];

__device__ int sum_of_ranks(cg::thread_group group, int* room) {
  room[group.thread_rank()] = group.thread_rank();
  group.sync();
  int sum = 0;
  for (unsigned rank = 0; rank < group.size(); ++rank) sum += room[rank];
  group.sync();
  return sum;
}

__global__ void groups() {
  __shared__ int room[128];
  const int t = threadIdx.x;
  const cg::thread_block block = cg::this_thread_block();
  EXPECT(sum_of_ranks(block, room) == 8128 &&
         sum_of_ranks(cg::tiled_partition(block, 4), room + t / 4 * 4) == 6);
  const cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);
  EXPECT(cg::inclusive_scan(tile, 2) == 2 * (t % 16 + 1) && cg::exclusive_scan(tile, 2) == 2 * (t % 16));
  EXPECT(tile.ballot(t % 16 == 3) == 8 &&
         tile.shfl_down(make_int2(t, -t), 15).y == -(t % 16 == 0 ? t + 15 : t));
  EXPECT(cg::reduce(cg::tiled_partition<64>(block), t, cg::greater<int>()) == (t | 63));
  EXPECT(cg::reduce(cg::binary_partition(tile, t % 2), t % 16, cg::plus<int>()) == (t % 2 ? 64 : 56));
  if (t % 32 % 3 == 1) {
    const cg::coalesced_group active = cg::coalesced_threads();
    EXPECT(active.size() == 11 && active.thread_rank() == t % 32 / 3 && active.shfl(t % 32, 2) == 7);
  }
}

__global__ void whole_grid() {
  const cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < 8; ++round) {
    atomicAdd(&totals[round], 1);
    grid.sync();
    EXPECT(totals[round] == grid.size());
  }
}

template <int M, int N>
__global__ void tensor_product() {
  __shared__ __half a[M][16], b[N][16];
  __shared__ float d[M][N];
  for (int i = threadIdx.x; i < M * 16; i += 32) a[i / 16][i % 16] = i * 7 % 11 - 5;
  for (int i = threadIdx.x; i < N * 16; i += 32) b[i / 16][i % 16] = i * 5 % 13 - 6;
  wmma::fragment<wmma::matrix_a, M, N, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, M, N, 16, __half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, M, N, 16, float> sum;
  wmma::fill_fragment(sum, 0.5F);
  wmma::load_matrix_sync(left, a[0], 16);
  wmma::load_matrix_sync(right, b[0], 16);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(d[0], sum, N, wmma::mem_row_major);
  for (int i = threadIdx.x; i < M * N; i += 32) {
    float wanted = 0.5F;
    for (int k = 0; k < 16; ++k) wanted += float(a[i / N][k]) * float(b[i % N][k]);
    EXPECT(d[i / N][i % N] == wanted);
  }
}

__global__ void random_numbers() {
  curandStatePhilox4_32_10_t state;
  curand_init(0, threadIdx.x, 0, &state);
  // The first of the known answers that Philox's authors publish.
  if (threadIdx.x == 0) EXPECT(curand(&state) == 0x6627E8D5 && curand4(&state).z == 0x9B00DBD8);
  for (int draw = 0; draw < 100; ++draw) {
    const double uniform = curand_uniform(&state), normal = curand_normal_double(&state);
    const double terms[] = {uniform, uniform * uniform, normal, normal * normal};
    for (int index = 0; index < 4; ++index) atomicAdd(&moments[index], terms[index] / 100 / blockDim.x);
  }
}

__host__ __device__ bool near(double got, double wanted, double share = 1e-13) {
  return fabs(got - wanted) <= share * fabs(wanted);
}

// `one` keeps the work from the optimiser.
__global__ void rarer_functions(int one) {
  for (const double x : {1e-9, 0.3, 0.47, 0.49, 2.0})
    EXPECT(near(erfinv(erf(x * one)), x) && near(erfinv(erf(-x * one)), -x));
  for (const double x : {-1.5, 0.4, 0.5, 9.0, 25.0})
    EXPECT(near(erfcinv(erfc(x * one)), x) && near(erfcx(x * one), exp(x * x) * erfc(x)));
  EXPECT(near(normcdfinv(0.975 * one), 1.959963984540054) && isinf(erfinvf(one)) && isnan(erfinv(2.0 * one)));
  EXPECT(near(cyl_bessel_i0(1.0 * one), 1.2660658777520084) &&
         near(cyl_bessel_i1(-1.0 * one), -0.565159103992485));
  EXPECT(near(jn(2, 3.0 * one), 2 / 3.0 * j1(3.0) - j0(3.0)) &&
         near(yn(2, 3.0 * one), 2 / 3.0 * y1(3.0) - y0(3.0)));
  int quotient = 0;
  const float sides[] = {2, 3, 6};
  EXPECT(remquo(-29.0 * one, 3.0, &quotient) == 1 && quotient == -2 && near(normf(3 * one, sides), 7, 1e-6));

  EXPECT(__vadd4(0x01FF7F80 * one, 0x01010180) == 0x02008000 &&
         __vaddss4(0x01FF7F80 * one, 0x01010180) == 0x02007F80);
  EXPECT(__vsubus2(0x00059000 * one, 0x00071000) == 0x8000 && __vsadu4(0x0A00FF01 * one, 0x0005FE01) == 16);
  EXPECT(__vavgs2(0xFFFF0001 * one, 0xFFFE0002) == 0xFFFE0002 &&
         __vcmpgts4(0x01FF0500 * one, 0x00000500) == 0xFF000000);
  EXPECT(__vminu4(0x01FF0500 * one, 0x02020202) == 0x01020200 &&
         __dp4a(0x01FF0203 * one, 0x04050607, 100) == 132);

  const __half tenth = 0.1F * one;
#if defined(__CNUAS__)  // CUDA 13 has no arithmetic on volatile halves
  volatile __half kept = tenth;
  kept = kept + tenth;
  EXPECT(kept > tenth && float(kept) == 2 * float(tenth));
#endif
  EXPECT(__half_as_ushort(__float2half_ru(0.1F * one)) == 0x2E67);
  EXPECT(__half2int_rd(-tenth) == -1 && __hadd_sat(tenth, 1) == __half(1) && __half_raw(tenth).x == 0x2E66);
  EXPECT(__low2float(__hgt2(__half2(tenth, 3), __half2(0, 4))) == 1 &&
         !__hbgt2(__half2(tenth, 3), __half2(0, 4)));
  const cuComplex ratio = cuCdivf(make_cuComplex(-5 * one, 10), make_cuComplex(3, 4));
  EXPECT(near(cuCrealf(ratio), 1, 1e-6) && near(cuCimagf(ratio), 2, 1e-6));
}

int main() {
  nvtxRangePush("all");
  groups<<<2, 128>>>();
  tensor_product<16, 16><<<1, 32>>>();
  tensor_product<32, 8><<<1, 32>>>();
  tensor_product<8, 32><<<1, 32>>>();
  random_numbers<<<1, 256>>>();
  rarer_functions<<<1, 1>>>(1);
  int blocks = 0, on_each = 0;
  OK(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&on_each, whole_grid, 64, 0));
  EXPECT(cudaLaunchCooperativeKernel(whole_grid, blocks * on_each + 1, 64, nullptr) ==
         cudaErrorCooperativeLaunchTooLarge);
  cudaGetLastError();
  OK(cudaLaunchCooperativeKernel(whole_grid, blocks, 64, nullptr));
  OK(cudaDeviceSynchronize());
  EXPECT(totals[7] == 64 * blocks);
  EXPECT(near(moments[0], 0.5, 0.02) && near(moments[1], 1 / 3.0, 0.03) && fabs(moments[2]) < 0.03 &&
         near(moments[3], 1, 0.04));

  curandGenerator_t generator;
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
  curandSetGeneratorOffset(generator, 1);
  EXPECT(curandGenerate(generator, reinterpret_cast<unsigned*>(totals), 2) == CURAND_STATUS_SUCCESS);
  OK(cudaDeviceSynchronize());
  EXPECT(unsigned(totals[0]) == 0xE169C58D && unsigned(totals[1]) == 0xBC57AC4C);
  nvtxRangePop();
  return verdict();
}
