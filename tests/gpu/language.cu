// What everyday device code does beyond arithmetic. Each kernel checks itself against values worked out by
// hand.
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "expect.h"

constexpr unsigned kAll = 0xFFFFFFFF;

// Hides a value from the optimiser, so that the device does the work.
template <typename T>
__device__ T opaque(T value) {
  volatile T copy = value;
  return copy;
}

struct Shape {
  __device__ virtual int area(int side) const = 0;
  __device__ virtual ~Shape() {}
};
struct Square : Shape {
  __device__ int area(int side) const override { return side * side; }
};
struct Triangle : Shape {
  __device__ int area(int side) const override { return side * side / 2; }
};
struct Mixed {
  char tag;
  double weight;
  short parts[5];
};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ Mixed heavier(Mixed mixed, int index) {
  mixed.weight += mixed.parts[index];
  return mixed;
}
__device__ int table[4] = {5, 6, 7};
__device__ int* second = &table[1];
__constant__ Mixed constant = {'c', 2.5, {1, 2, 3, 4, 5}};

__global__ void calls(bool flag, Mixed mixed, signed char small, Mixed* out) {
  const int t = threadIdx.x, known[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34};
  EXPECT(fibonacci(t % 10) == known[t % 10]);
  Shape* shape = t % 3 == 0 ? static_cast<Shape*>(new Square) : new Triangle;
  EXPECT(shape->area(t) == (t % 3 == 0 ? t * t : t * t / 2));
  delete shape;
  out[t] = heavier(t % 2 ? mixed : constant, t % 5);
  EXPECT(flag && small == -3 && out[t].tag == (t % 2 ? 'm' : 'c'));
  EXPECT(out[t].weight == (t % 2 ? 1 + mixed.parts[t % 5] : 3.5 + t % 5));
  EXPECT(*second == 6 && table[3] == 0);
  double own[20];
  for (int i = 0; i < 20; ++i) own[(i + t) % 20] = i;
  EXPECT(own[opaque(t % 20)] == 0 && own[(t + 7) % 20] == 7);
  const unsigned __int128 wide = static_cast<unsigned __int128>(opaque(~0ULL)) * (t + 2) + opaque(5U + t);
  EXPECT(static_cast<unsigned>(wide >> 64) == t + 2 && static_cast<unsigned>(wide) == 3);
}

__global__ void warps() {
  const int t = threadIdx.x, lane = t % 32;
  EXPECT(__shfl_sync(kAll, t, 5) == t - lane + 5 && __shfl_sync(kAll, t, 9, 8) == t / 8 * 8 + 1);
  EXPECT(__shfl_down_sync(kAll, t * 0.5, 3, 16) == (t % 16 < 13 ? t + 3 : t) * 0.5);
  EXPECT(__shfl_up_sync(kAll, t, 2) == (lane >= 2 ? t - 2 : t) && __shfl_xor_sync(kAll, t, 6) == (t ^ 6));
  EXPECT(__ballot_sync(kAll, lane % 4 == 0) == 0x11111111 && __any_sync(kAll, lane == 9) &&
         !__all_sync(kAll, lane));
  EXPECT(__match_any_sync(kAll, lane / 8) == 0xFFU << lane / 8 * 8 &&
         __reduce_add_sync(kAll, unsigned(lane)) == 496);
  if (lane % 2) EXPECT(__ballot_sync(0xAAAAAAAA, lane < 8) == 0xAA);
  int steps = 0;
  for (int n = t + 1; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
  EXPECT(__activemask() == kAll && (t != 26 || steps == 111));
  EXPECT(__syncthreads_count(t % 3 == 0) == 32 && __syncthreads_or(t == 70) && !__syncthreads_and(t != 70));
  namespace cg = cooperative_groups;
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  EXPECT(cg::reduce(tile, t, cg::plus<int>()) == t / 8 * 64 + 28 && tile.meta_group_rank() == t / 8);
  if (t >= 50) return;
  EXPECT(__syncthreads_count(1) == 50);
}

struct Totals {
  int lock, guarded, least;
  unsigned wrapped, bits;
  unsigned long long wide;
  double sum;
  __half2 halves;
};

__global__ void atomics(Totals* totals) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  while (atomicCAS(&totals->lock, 0, 1) != 0) continue;
  *static_cast<volatile int*>(&totals->guarded) += 1;
  __threadfence();
  atomicExch(&totals->lock, 0);
  atomicMin(&totals->least, 7 - t);
  atomicInc(&totals->wrapped, 99);
  atomicOr(&totals->bits, 1U << t % 20);
  atomicAdd(&totals->wide, 1ULL << 40);
  atomicAdd(&totals->sum, t);
  atomicAdd(&totals->halves, __floats2half2_rn(1, -2));
}

__global__ void numbers() {
  const float third = opaque(1.0F) / 3, tiny = opaque(1e-10F);
  EXPECT(__fdiv_rd(opaque(1.0F), 3) == nextafterf(third, 0) && __fdiv_ru(opaque(1.0F), 3) == third);
  EXPECT(__fadd_ru(1, tiny) > 1 && __fadd_rz(1, tiny) == 1 &&
         __int2float_rz(opaque(INT_MAX)) == 2147483520.0F);
  EXPECT(__float2int_rn(opaque(2.5F)) == 2 && __float2int_rd(-tiny) == -1 &&
         __float2uint_rz(-third * 9) == 0);
  EXPECT(__float2int_rz(1 / tiny) == INT_MAX && __float2int_rz(opaque(NAN)) == 0 &&
         __saturatef(1 / tiny) == 1);
  EXPECT(fminf(opaque(NAN), third) == third && isnan(opaque(NAN)) && isinf(1 / opaque(0.0)) &&
         roundf(opaque(-2.5F)) == -3);
  EXPECT(fabs(std::sin(opaque(M_PI / 6)) - 0.5) < 1e-15 && powf(opaque(2.0F), 10) == 1024 &&
         std::pow(opaque(3.0), 2) == 9);
  int exponent = 0;
  EXPECT(frexpf(opaque(48.0F), &exponent) == 0.75F && exponent == 6 && fmod(opaque(7.5), 2.0) == 1.5 &&
         rsqrtf(opaque(4.0F)) == 0.5F);
  EXPECT(__brev(opaque(6U)) == 0x60000000 && __clz(opaque(0)) == 32 && __ffsll(opaque(1LL << 40)) == 41 &&
         __popc(opaque(255)) == 8);
  EXPECT(__byte_perm(opaque(0x33221100), 0x77665544, 0x0527) == 0x00552277 &&
         __funnelshift_l(opaque(0x80000000), 1, 1) == 3);
  EXPECT(__mul24(opaque(0x1FFFFFF), 3) == -3 && __umulhi(opaque(1U << 31), 6) == 3 &&
         __sad(opaque(-2), 5, 1) == 8);

  const __half tenth = opaque(0.1F), big = opaque(60000.0F);
  EXPECT(__half_as_ushort(tenth) == 0x2E66 && __half_as_ushort(big + big) == 0x7C00 &&
         __half_as_ushort(tenth * tenth) == 0x211E);
  EXPECT(__half_as_ushort(__float2half(opaque(6e-8F))) == 1 &&
         __half2float(__ushort_as_half(opaque(0x8001))) == -0x1p-24F);
  const __half2 pair =
      __hfma2(__floats2half2_rn(opaque(1.5F), 2), __float2half2_rn(4), make_half2(tenth, -big));
  EXPECT(__low2float(pair) == 6.1015625F && __high2float(pair) == -60000 && tenth < big);
  EXPECT(__bfloat16_as_ushort(__hfma(__float2bfloat16(third), __nv_bfloat16(2), __nv_bfloat16(1))) == 0x3FD6);
}

// What nvcc compiles and clang, left to itself, does not.
__global__ void dialect() {
  const auto own = threadIdx;
  const dim3 size = blockDim;
  unsigned lane = 0;
  asm("mov.u32 %0, %laneid;" : "=r"(lane));
  EXPECT(own.x == lane && size.x == 32);
#if defined(__CNUAS__)  // nvcc has these only for GPUs before compute capability 7.0
  EXPECT(__shfl_xor(lane, 1) == (lane ^ 1) && __ballot(lane < 2) == 3);
#endif
  const __int128 wide = static_cast<__int128>(opaque(-7)) << 80;
  EXPECT(wide / opaque(7) >> 80 == -1 && (wide - 3) % opaque(7) == -3 &&
         static_cast<double>(wide) == -0x7p80);
  EXPECT(__builtin_exp2f(opaque(3.0F)) == 8 && __builtin_pow(opaque(3.0), 2.0) == 9 &&
         __builtin_sqrt(opaque(9.0)) == 3);
}

__global__ void vectors(float4* values) {
  extern __shared__ float4 staged[];
  const int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  staged[t] = make_float4(t, threadIdx.x, threadIdx.y, threadIdx.z);
  __syncthreads();
  values[t] = staged[59 - t];
  __syncthreads();
  const float4 own = __ldcg(&values[59 - t]);
  EXPECT(own.x == t && own.y == t % 5 && own.z == t / 5 % 4 && own.w == t / 20);
}

int main() {
  Mixed* out = nullptr;
  Totals* totals = nullptr;
  float4* values = nullptr;
  OK(cudaMalloc(&out, 70 * sizeof *out));
  OK(cudaMalloc(&values, 60 * sizeof *values));
  OK(cudaMallocManaged(&totals, sizeof *totals));
  *totals = {};
  calls<<<1, 70>>>(true, {'m', 1, {-9, 8, -7, 6, -5}}, -3, out);
  warps<<<2, 96>>>();
  atomics<<<4, 64>>>(totals);
  numbers<<<1, 1>>>();
  dialect<<<1, 32>>>();
  vectors<<<1, dim3(5, 4, 3), 60 * sizeof(float4)>>>(values);
  OK(cudaDeviceSynchronize());
  EXPECT(totals->guarded == 256 && totals->least == -248 && totals->wrapped == 56 && totals->bits == 0xFFFFF);
  EXPECT(totals->wide == 1ULL << 48 && totals->sum == 32640);
  EXPECT(__low2float(totals->halves) == 256 && __high2float(totals->halves) == -512);
  return verdict();
}
