// CUDA's intrinsics, casts and operators give what the PTX instruction of the same meaning does. Those of the
// halves do on the host too.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <climits>
#include <cstring>
#include <tuple>

#include "compare.h"

// In the order of Type.
using Natives =
    std::tuple<int, bool, unsigned, unsigned char, signed char, unsigned short, short, unsigned, int, Bits,
               long long, __half, __nv_bfloat16, float, double, __half2, __nv_bfloat162>;
template <Type kType>
using Native = std::tuple_element_t<kType, Natives>;

template <Type kType>
__host__ __device__ Native<kType> from_bits(Bits bits) {
  Native<kType> value;
  memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

template <Type kType>
__host__ __device__ Bits to_bits(Native<kType> value) {
  if constexpr (kType == s8) return static_cast<unsigned>(value);
  Bits bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
__device__ T sum_at(Bits* cell, T a, T b) {
  *reinterpret_cast<T*>(cell) = a;
  atomicAdd(reinterpret_cast<T*>(cell), b);
  return *reinterpret_cast<T*>(cell);
}

__device__ Bits global_cells[kCases];
template <class T>
__device__ T sum_in_global(T a, T b) {
  return sum_at(&global_cells[blockIdx.x * blockDim.x + threadIdx.x], a, b);
}

template <class T>
__device__ T sum_in_shared(T a, T b) {
  __shared__ Bits cells[256];
  return sum_at(&cells[threadIdx.x], a, b);
}

// clang-format off
#define ONE(expression, form, R, A) ROW(expression, form, R, A, none, none)
#define TWO(expression, form, T) ROW(expression, form, T, T, T, none)
#define THREE(expression, form, T) ROW(expression, form, T, T, T, T)
#define TEST(expression, relation, T) ROW(expression, "setp." relation, truth, T, T, none)
#define EACH_MODE(X, ...) X(rn, "rn", __VA_ARGS__) X(rz, "rz", __VA_ARGS__) X(rd, "rm", __VA_ARGS__) X(ru, "rp", __VA_ARGS__)

#define TO_FLOAT(mode, way, name, T, other, O) ONE(__##other##2##name##_##mode(a), "cvt." way, T, O)
#define TO_INTEGER(mode, way, name, T, integer, I) ONE(__##name##2##integer##_##mode(a), "cvt." way "i", I, T)
#define BOTH_WAYS(...) EACH_MODE(TO_FLOAT, __VA_ARGS__) EACH_MODE(TO_INTEGER, __VA_ARGS__)
#define CASTS(T, I) ONE(static_cast<Native<T>>(a), "cvt.rn", T, I) ONE(static_cast<Native<I>>(a), "cvt.rzi", I, T)
#define SMALL_SUMS(two, T)                                                                                   \
  TWO(a + b, "add", T) TWO(a - b, "sub", T) TWO(a * b, "mul", T) TWO(a += b, "add", T)                       \
  TWO(__hadd##two(a, b), "add", T) TWO(__hsub##two##_rn(a, b), "sub", T) TWO(__hmul##two##_rn(a, b), "mul", T) \
  TWO(__hadd##two##_sat(a, b), "add.sat", T) TWO(__hsub##two##_sat(a, b), "sub.sat", T)                      \
  TWO(__hmul##two##_sat(a, b), "mul.sat", T) TWO(__hmin##two(a, b), "min", T) TWO(__hmax##two(a, b), "max", T) \
  TWO(__hmin##two##_nan(a, b), "min.NaN", T) TWO(__hmax##two##_nan(a, b), "max.NaN", T)                      \
  ONE(__habs##two(a), "abs", T, T)
#define RELATION(name, T) TEST(__h##name(a, b), #name, T)
#define SMALL(name, T)                                                                                       \
  ONE(__double2##name(a), "cvt.rn", T, f64) ONE(static_cast<Native<T>>(a), "cvt.rn", T, f64)                 \
  ONE(__float2##name(a), "cvt.rn", T, f32) EACH_MODE(TO_FLOAT, name, T, float, f32)                          \
  ROW(__floats2##name##2_rn(b, a), "cvt.rn", T##x2, f32, f32, none) ONE(__##name##2float(a), "cvt", f32, T)  \
  ONE(__##name##2char_rz(a), "cvt.rzi", s8, T) ONE(__##name##2uchar_rz(a), "cvt.rzi", u8, T)                 \
  BOTH_WAYS(name, T, short, s16) BOTH_WAYS(name, T, ushort, u16) BOTH_WAYS(name, T, int, s32)                \
  BOTH_WAYS(name, T, uint, u32) BOTH_WAYS(name, T, ll, s64) BOTH_WAYS(name, T, ull, u64)                     \
  CASTS(T, s16) CASTS(T, u16) CASTS(T, s32) CASTS(T, u32) CASTS(T, s64) CASTS(T, u64)                        \
  SMALL_SUMS(, T) SMALL_SUMS(2, T##x2) TWO(a / b, "div", T)                                                  \
  RELATION(eq, T) RELATION(ne, T) RELATION(lt, T) RELATION(le, T) RELATION(gt, T) RELATION(ge, T)            \
  RELATION(equ, T) RELATION(neu, T) RELATION(ltu, T) RELATION(leu, T) RELATION(gtu, T) RELATION(geu, T)      \
  TEST(a == b, "eq", T) TEST(a != b, "neu", T) TEST(a < b, "lt", T) TEST(a >= b, "ge", T)
#define ROWS_FOR_ANYWHERE SMALL(half, f16) SMALL(bfloat16, bf16)                                             \
  TWO(min(a, b), "min", s64) TWO(max(a, b), "max", u32)

#define FUSED(two, T) THREE(__hfma##two(a, b, c), "fma", T) THREE(__hfma##two##_sat(a, b, c), "fma.sat", T)  \
  THREE(__hfma##two##_relu(a, b, c), "fma.relu", T) TWO(sum_in_global(a, b), "add", T) TWO(sum_in_shared(a, b), "add", T)
#define SMALL_ON_DEVICE(T) FUSED(, T) FUSED(2, T##x2) ONE(hrint(a), "cvt.rni", T, T)                         \
  ONE(htrunc(a), "cvt.rzi", T, T) ONE(hfloor(a), "cvt.rmi", T, T) ONE(hceil(a), "cvt.rpi", T, T)
#define DIRECTED(mode, way, letter, fma, T)                                                                  \
  TWO(__##letter##add_##mode(a, b), "add." way, T) TWO(__##letter##sub_##mode(a, b), "sub." way, T)          \
  TWO(__##letter##mul_##mode(a, b), "mul." way, T) TWO(__##letter##div_##mode(a, b), "div." way, T)          \
  ONE(__##letter##rcp_##mode(a), "rcp." way, T, T) ONE(__##letter##sqrt_##mode(a), "sqrt." way, T, T)        \
  THREE(__##fma##_##mode(a, b, c), "fma." way, T)
#define WIDE(name, f, T)                                                                                     \
  EACH_MODE(TO_INTEGER, name, T, int, s32) EACH_MODE(TO_INTEGER, name, T, uint, u32)                         \
  BOTH_WAYS(name, T, ll, s64) BOTH_WAYS(name, T, ull, u64)                                                   \
  CASTS(T, s32) CASTS(T, u32) CASTS(T, s64) CASTS(T, u64) ONE(llrint##f(a), "cvt.rni", s64, T)               \
  ONE(rint##f(a), "cvt.rni", T, T) ONE(trunc##f(a), "cvt.rzi", T, T) ONE(floor##f(a), "cvt.rmi", T, T)       \
  ONE(ceil##f(a), "cvt.rpi", T, T) ONE(round##f(a), "cvt.rni.rna", T, T) ONE(sqrt##f(a), "sqrt", T, T)       \
  TWO(a + b, "add", T) TWO(a * b, "mul", T) TWO(a / b, "div", T) TWO(fmin##f(a, b), "min", T)                \
  TWO(fmax##f(a, b), "max", T) TWO(min(a, b), "min", T) TWO(max(a, b), "max", T)                             \
  TWO(sum_in_shared(a, b), "add", T) THREE(fma##f(a, b, c), "fma", T)
#define QUOTIENTS(T) TWO(a / b, "div", T) TWO(a % b, "rem", T)
#define FUNNEL(name, form) ROW(__funnelshift_##name(a, b, c), form, u32, u32, u32, count)
#define DOTS(T) THREE(__dp4a(a, b, c), "dp4a", T) THREE(__dp2a_lo(a, b, c), "dp2a.lo", T) THREE(__dp2a_hi(a, b, c), "dp2a.hi", T)
#define ROWS_FOR_THE_DEVICE                                                                                  \
  SMALL_ON_DEVICE(f16) SMALL_ON_DEVICE(bf16) WIDE(float, f, f32) WIDE(double, , f64)                         \
  EACH_MODE(DIRECTED, f, fmaf, f32) EACH_MODE(DIRECTED, d, fma, f64) EACH_MODE(TO_FLOAT, float, f32, double, f64) \
  EACH_MODE(TO_FLOAT, float, f32, int, s32) EACH_MODE(TO_FLOAT, float, f32, uint, u32)                       \
  ONE(__saturatef(a), "cvt.sat", f32, f32) TWO(sum_in_global(a, b), "add.ftz", f32) TWO(sum_in_global(a, b), "add", f64) \
  QUOTIENTS(s32) QUOTIENTS(u32) QUOTIENTS(s64) QUOTIENTS(u64) TWO(__mulhi(a, b), "mul.hi", s32)              \
  TWO(__umul64hi(a, b), "mul.hi", u64) FUNNEL(l, "shf.l.wrap") FUNNEL(lc, "shf.l.clamp")                     \
  FUNNEL(r, "shf.r.wrap") FUNNEL(rc, "shf.r.clamp") DOTS(s32) DOTS(u32)

#define ROW(expression, form, R, A, B, C)                                                                    \
  case __COUNTER__ - kFirst: {                                                                               \
    [[maybe_unused]] auto a = from_bits<A>(in.a);                                                            \
    [[maybe_unused]] const auto b = from_bits<B>(in.b);                                                      \
    [[maybe_unused]] const auto c = from_bits<C>(in.c);                                                      \
    return to_bits<R>(expression);                                                                           \
  }
// clang-format on

__host__ __device__ Bits run_anywhere(int number, Case in) {
  constexpr int kFirst = __COUNTER__ + 1;
  switch (number) { ROWS_FOR_ANYWHERE }
  return 0;
}

__device__ Bits run_on_device(int number, Case in) {
  constexpr int kFirst = __COUNTER__ + 1;
  switch (number) { ROWS_FOR_THE_DEVICE }
  return 0;
}

#undef ROW
#define ROW(expression, form, R, A, B, C) {#expression, form, R, {A, B, C}},
const Row kForAnywhere[] = {ROWS_FOR_ANYWHERE}, kForTheDevice[] = {ROWS_FOR_THE_DEVICE};

// Fused with the subtraction, the first product would keep the bits that the second has lost.
__global__ void rounds_each_product(float factor, float same) {
  const __half small = factor, small_same = same;
  EXPECT(__half_as_ushort(__hsub_rn(__hmul_rn(small, small), __hmul_rn(small_same, small_same))) == 0);
  EXPECT(__fsub_rn(__fmul_rn(factor, factor), __fmul_rn(same, same)) == 0);
  EXPECT(__dadd_rn(__dmul_rn(factor / 3.0, factor), __dmul_rn(same / 3.0, -same)) == 0);
}

// The compiler may work these out itself.
__global__ void constants() {
  EXPECT(__float2int_rz(NAN) == 0 && __float2int_rz(1e20F) == INT_MAX && __float2uint_rz(-3) == 0);
  EXPECT(__double2int_rz(NAN) == INT_MIN && __float2ull_rz(NAN) == 1ULL << 63 &&
         llroundf(-1e30F) == LLONG_MIN);
  EXPECT(ilogbf(0) == INT_MIN && ilogb(double{INFINITY}) == INT_MAX);
  EXPECT(signbit(fminf(0.0F, -0.0F)) && signbit(fmin(-0.0, 0.0)));
  EXPECT(!signbit(fmaxf(0.0F, -0.0F)) && !signbit(fmax(-0.0, 0.0)));
  EXPECT(__half_as_ushort(__float2half(NAN)) == 0x7FFF && __half2int_rz(__float2half(INFINITY)) == INT_MAX);
  EXPECT(__fadd_ru(1, 1e-20F) > 1 && __double2float_rd(-1e-300) < 0 && __saturatef(NAN) == 0);
}

__global__ void approximations(float two) {
  EXPECT(__fdividef(1e38F, two * 1e38F) == 0 && isnan(__fdividef(INFINITY, two * 1e38F)));
  EXPECT(isnan(__powf(-two, two)) && fabsf(__powf(two, 10) - 1024) < 0.01F);
}

int main() {
  compare(kForAnywhere, "on the host", [](int number, const Case* cases, Bits* results) {
    for (int index = 0; index < kCases; ++index) results[index] = run_anywhere(number, cases[index]);
  });
  compare(kForAnywhere, "on the device", [](int number, const Case* cases, Bits* results) {
    run_cases<run_anywhere><<<kCases / 256, 256>>>(number, cases, results);
  });
  compare(kForTheDevice, "on the device", [](int number, const Case* cases, Bits* results) {
    run_cases<run_on_device><<<kCases / 256, 256>>>(number, cases, results);
  });
  rounds_each_product<<<1, 1>>>(1.7F, 1.7F);
  constants<<<1, 1>>>();
  approximations<<<1, 1>>>(2);
  return verdict();
}
