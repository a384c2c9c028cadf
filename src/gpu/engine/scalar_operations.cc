#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "gpu/engine/lanewise.h"
#include "gpu/engine/operations.h"
#include "gpu/include/cnuas/eight_bits.h"

namespace cnuas::gpu {
namespace {

struct ActiveLanes {
  template <typename Result, typename Compute>
  static const Op* run(const Op* op, Lanes& lanes, LaneMask active, Compute compute) {
    if constexpr (std::is_same_v<Result, bool>) {
      LaneMask mask = 0;
      for_each_lane(active, [&](unsigned lane) { mask |= compute(lane) ? kLaneBit[lane] : 0; });
      write_predicate(op, lanes, active, mask);
    } else {
      Result* result = at<Result>(lanes, op->result);
      for_each_lane(active, [&](unsigned lane) { result[lane] = compute(lane); });
      // Apart, so that this loop vectorises. A lane that is not active may hold any bits, and keeps them.
      if constexpr (std::is_same_v<Result, f32>) {
        unsigned nans = 0;
        for (unsigned lane = 0; lane < kLanes; ++lane) nans += std::isnan(result[lane]) ? 1 : 0;
        if (nans != 0) for_each_lane(active, [&](unsigned lane) { result[lane] = canonical(result[lane]); });
      }
    }
    return run_next(op, lanes, active);
  }
};

template <typename Function>
constexpr Operation scalar(const char* name, Function) {
  return make_operation<ActiveLanes>(name, &Function::operator());
}

// Logic on predicates takes the whole warp at once.
template <typename Function>
constexpr Operation logic(const char* name, Function) {
  const Handler run = [](const Op* op, Lanes& lanes, LaneMask active) {
    write_predicate(op, lanes, active,
                    Function{}(*at<LaneMask>(lanes, op->inputs[0]), *at<LaneMask>(lanes, op->inputs[1])));
    return run_next(op, lanes, active);
  };
  return {name, run, Width::kPredicate, {Width::kPredicate, Width::kPredicate}};
}

template <typename Integer, typename Float>
Integer saturate(Float given) {
  using Limits = std::numeric_limits<Integer>;
  const double value = given;
  // Only from 32 bits to 32 is a NaN zero. Otherwise it has the highest bit alone.
  if (std::isnan(value))
    return sizeof(Integer) + sizeof(Float) == 8 ? 0 : Integer{1} << (sizeof(Integer) * 8 - 1);
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<Integer>(value);
}

// A device does not trap on these.
s64 divide(s64 a, s64 b) { return b == 0 ? -1 : b == -1 ? static_cast<s64>(-static_cast<u64>(a)) : a / b; }

u64 low_bits(u32 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

template <typename T>
T extract_field(T value, u32 position, u32 length) {
  constexpr u32 kBits = sizeof(T) * 8;
  position &= 0xFF;
  length &= 0xFF;
  const T field = static_cast<T>(low_bits(std::min(length, kBits - std::min(position, kBits))));
  const bool negative =
      std::is_signed_v<T> && length > 0 && (value >> std::min(position + length - 1, kBits - 1) & 1);
  return ((value >> std::min(position, kBits - 1)) & field) | (negative ? ~field : 0);
}

template <typename T>
T insert_field(T field, T value, u32 position, u32 length) {
  position &= 0xFF;
  if (position >= sizeof(T) * 8) return value;
  const auto mask = static_cast<T>(low_bits(length & 0xFF) << position);
  return (value & ~mask) | (field << position & mask);
}

u64 reverse_bits(u64 value) {
  u64 reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (value >> bit & 1);
  return reversed;
}

u32 permute_bytes(u32 low, u32 high, u32 selectors) {
  u32 result = 0;
  for (int index = 0; index < 4; ++index, selectors >>= 4) {
    const auto byte = static_cast<u32>((u64{high} << 32 | low) >> (selectors & 7) * 8 & 0xFF);
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xFF : byte) << index * 8;
  }
  return result;
}

u32 apply_truth_table(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (u32 row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

constexpr Operation kScalarOperations[] = {
    logic("and.pred", [](LaneMask a, LaneMask b) { return a & b; }),
    logic("or.pred", [](LaneMask a, LaneMask b) { return a | b; }),
    logic("xor.pred", [](LaneMask a, LaneMask b) { return a ^ b; }),
    scalar("div.u32", [](u32 a, u32 b) { return b == 0 ? ~u32{0} : a / b; }),
    scalar("div.u64", [](u64 a, u64 b) { return b == 0 ? ~u64{0} : a / b; }),
    scalar("div.s64", [](s64 a, s64 b) { return divide(a, b); }),
    scalar("mul.hi.u64", [](u64 a, u64 b) { return static_cast<u64>(__uint128_t{a} * b >> 64); }),
    scalar("mul.hi.s64", [](s64 a, s64 b) { return static_cast<s64>(__int128_t{a} * b >> 64); }),
    scalar("popc.u32", [](u32 a) { return std::popcount(a); }),
    scalar("popc.u64", [](u64 a) { return std::popcount(a); }),
    scalar("clz.u32", [](u32 a) { return std::countl_zero(a); }),
    scalar("clz.u64", [](u64 a) { return std::countl_zero(a); }),
    scalar("brev.u32", [](u32 a) { return static_cast<u32>(reverse_bits(a) >> 32); }),
    scalar("brev.u64", [](u64 a) { return reverse_bits(a); }),
    scalar("bfe.u32", [](u32 a, u32 b, u32 c) { return extract_field(a, b, c); }),
    scalar("bfe.s32", [](s32 a, u32 b, u32 c) { return extract_field(a, b, c); }),
    scalar("bfe.u64", [](u64 a, u32 b, u32 c) { return extract_field(a, b, c); }),
    scalar("bfe.s64", [](s64 a, u32 b, u32 c) { return extract_field(a, b, c); }),
    scalar("bfi.u32", [](u32 a, u32 b, u32 c, u32 d) { return insert_field(a, b, c, d); }),
    scalar("bfi.u64", [](u64 a, u64 b, u32 c, u32 d) { return insert_field(a, b, c, d); }),
    scalar("prmt.u32", [](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); }),
    scalar("lop3.u32", [](u32 a, u32 b, u32 c, u32 d) { return apply_truth_table(a, b, c, d); }),
    scalar("rni.f64", [](f64 a) { return std::rint(a); }),
    scalar("rzi.f64", [](f64 a) { return std::trunc(a); }),
    scalar("rmi.f64", [](f64 a) { return std::floor(a); }),
    scalar("rpi.f64", [](f64 a) { return std::ceil(a); }),
    scalar("cvt.f32.s64", [](s64 a) { return static_cast<f32>(a); }),
    scalar("cvt.f32.u64", [](u64 a) { return static_cast<f32>(a); }),
    scalar("cvt.f64.u32", [](u32 a) { return static_cast<f64>(a); }),
    scalar("cvt.f64.s64", [](s64 a) { return static_cast<f64>(a); }),
    scalar("cvt.f64.u64", [](u64 a) { return static_cast<f64>(a); }),
    scalar("cvt.u32.f32", [](f32 a) { return saturate<u32>(a); }),
    scalar("cvt.u32.f64", [](f64 a) { return saturate<u32>(a); }),
    scalar("cvt.s64.f32", [](f32 a) { return saturate<s64>(a); }),
    scalar("cvt.s64.f64", [](f64 a) { return saturate<s64>(a); }),
    scalar("cvt.u64.f32", [](f32 a) { return saturate<u64>(a); }),
    scalar("cvt.u64.f64", [](f64 a) { return saturate<u64>(a); }),
    scalar("stand_in.s64", [](s64 a) { return __cnuas_stand_in<f64>(a); }),
    scalar("stand_in.u64", [](u64 a) { return __cnuas_stand_in<f64>(a); }),
    scalar("cvt.f16.f64", [](f64 a, u32 mode) { return u32{__cnuas_narrow(a, 10, __cnuas_rounding(mode))}; }),
    scalar("cvt.bf16.f64", [](f64 a, u32 mode) { return u32{__cnuas_narrow(a, 7, __cnuas_rounding(mode))}; }),
    scalar("cvt.e4m3.f32", [](f32 a) { return __cnuas_to_eight_bits(a, 3, true); }),
    scalar("cvt.e5m2.f32", [](f32 a) { return __cnuas_to_eight_bits(a, 2, true); }),
    scalar("cvt.f32.e4m3", [](u32 a) { return __cnuas_widen_eight_bits(a, 3); }),
    scalar("cvt.f32.e5m2", [](u32 a) { return __cnuas_widen_eight_bits(a, 2); }),
};

// As in CUDA a negative order has no value. Nor has a vast one, whose recurrence could not be stopped.
double bessel(double (*function)(int, double), s32 order, double x) {
  constexpr s32 kHighestOrder = 10'000;
  return order < 0 || order > kHighestOrder ? NAN : function(order, x);
}

// The C library's functions, which are at least as accurate as CUDA promises its own to be.
#define CNUAS_MATHS_1(name)                                          \
  scalar("__cnuas_" #name ".f32", [](f32 a) { return name##f(a); }), \
      scalar("__cnuas_" #name ".f64", [](f64 a) { return name(a); })
#define CNUAS_MATHS_2(name, B32, B64)                                          \
  scalar("__cnuas_" #name ".f32", [](f32 a, B32 b) { return name##f(a, b); }), \
      scalar("__cnuas_" #name ".f64", [](f64 a, B64 b) { return name(a, b); })

constexpr Operation kMathsOperations[] = {
    CNUAS_MATHS_1(acos),
    CNUAS_MATHS_1(acosh),
    CNUAS_MATHS_1(asin),
    CNUAS_MATHS_1(asinh),
    CNUAS_MATHS_1(atan),
    CNUAS_MATHS_1(atanh),
    CNUAS_MATHS_1(cbrt),
    CNUAS_MATHS_1(cos),
    CNUAS_MATHS_1(cosh),
    CNUAS_MATHS_1(erf),
    CNUAS_MATHS_1(erfc),
    CNUAS_MATHS_1(exp),
    CNUAS_MATHS_1(exp2),
    CNUAS_MATHS_1(exp10),
    CNUAS_MATHS_1(expm1),
    CNUAS_MATHS_1(j0),
    CNUAS_MATHS_1(j1),
    CNUAS_MATHS_1(lgamma),
    CNUAS_MATHS_1(log),
    CNUAS_MATHS_1(log10),
    CNUAS_MATHS_1(log1p),
    CNUAS_MATHS_1(log2),
    CNUAS_MATHS_1(logb),
    CNUAS_MATHS_1(round),
    CNUAS_MATHS_1(sin),
    CNUAS_MATHS_1(sinh),
    CNUAS_MATHS_1(tan),
    CNUAS_MATHS_1(tanh),
    CNUAS_MATHS_1(tgamma),
    CNUAS_MATHS_1(y0),
    CNUAS_MATHS_1(y1),
    CNUAS_MATHS_2(atan2, f32, f64),
    CNUAS_MATHS_2(fmod, f32, f64),
    CNUAS_MATHS_2(hypot, f32, f64),
    CNUAS_MATHS_2(nextafter, f32, f64),
    CNUAS_MATHS_2(pow, f32, f64),
    CNUAS_MATHS_2(remainder, f32, f64),
    CNUAS_MATHS_2(ldexp, s32, s32),
    scalar("__cnuas_jn.f32", [](f32 a, s32 order) { return static_cast<f32>(bessel(jn, order, a)); }),
    scalar("__cnuas_jn.f64", [](f64 a, s32 order) { return bessel(jn, order, a); }),
    scalar("__cnuas_yn.f32", [](f32 a, s32 order) { return static_cast<f32>(bessel(yn, order, a)); }),
    scalar("__cnuas_yn.f64", [](f64 a, s32 order) { return bessel(yn, order, a); }),
};

}  // namespace

std::span<const Operation> scalar_operations() { return kScalarOperations; }
std::span<const Operation> maths_operations() { return kMathsOperations; }

}  // namespace cnuas::gpu
