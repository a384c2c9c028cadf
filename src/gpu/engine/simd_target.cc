// The ops that matter for speed, as plain loops for the compiler to vectorise. This file is compiled once
// for each instruction set, as the function that CNUAS_SIMD_TARGET names.
#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "gpu/engine/address_layout.h"
#include "gpu/engine/lanewise.h"
#include "gpu/include/cnuas/rounding.h"

namespace cnuas::gpu {
namespace {

#if defined(__AVX512F__)
constexpr unsigned kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr unsigned kVectorBytes = 32;
#else
constexpr unsigned kVectorBytes = 16;
#endif
using Words [[gnu::vector_size(kVectorBytes)]] = s32;
using Longs [[gnu::vector_size(kVectorBytes)]] = u64;
constexpr unsigned kWordsPerVector = kVectorBytes / 4;
constexpr unsigned kLongsPerVector = kVectorBytes / 8;

LaneMask sign_bits(Words words) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(reinterpret_cast<__m512i>(words));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(reinterpret_cast<__m256>(words));
#elif defined(__SSE2__)
  return _mm_movemask_ps(reinterpret_cast<__m128>(words));
#else
  return (words[0] < 0) | (words[1] < 0) << 1 | (words[2] < 0) << 2 | (words[3] < 0) << 3;
#endif
}

bool is_zero(Longs longs) {
#if defined(__AVX512F__)
  return _mm512_test_epi64_mask(reinterpret_cast<__m512i>(longs), reinterpret_cast<__m512i>(longs)) == 0;
#elif defined(__AVX2__)
  return _mm256_testz_si256(reinterpret_cast<__m256i>(longs), reinterpret_cast<__m256i>(longs)) != 0;
#else
  return (longs[0] | longs[1]) == 0;
#endif
}

template <typename Bits>
[[gnu::always_inline]] inline void blend(Bits* __restrict result, const Bits* __restrict values,
                                         LaneMask active) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Bits taken = (active & kLaneBit[lane]) != 0 ? ~Bits{0} : 0;
    result[lane] = (values[lane] & taken) | (result[lane] & ~taken);
  }
}

// Apart from the ops, so that they make no call and need no stack frame.
template <typename Bits>
[[gnu::noinline]] const Op* blend_result(const Op* op, Lanes& lanes, LaneMask active) {
  blend(at<Bits>(lanes, op->result), at<Bits>(lanes, {kScratchArea, 0}), active);
  return run_next(op, lanes, active);
}

struct AllLanes {
  template <typename Result, typename Compute>
  [[gnu::always_inline]] static const Op* run(const Op* op, Lanes& lanes, LaneMask active, Compute compute) {
    if constexpr (std::is_same_v<Result, bool>) {
      alignas(64) s32 truths[kLanes];
#pragma GCC unroll 1
      for (unsigned lane = 0; lane < kLanes; ++lane) truths[lane] = compute(lane) ? -1 : 0;
      LaneMask mask = 0;
      for (unsigned lane = 0; lane < kLanes; lane += kWordsPerVector) {
        mask |= sign_bits(*reinterpret_cast<const Words*>(truths + lane)) << lane;
      }
      write_predicate(op, lanes, active, mask);
    } else {
      using Bits = std::conditional_t<sizeof(Result) == 8, u64, u32>;
      // The scratch area begins with room for one register.
      const bool whole = (active | op->expendable) == kAllLanes;
      Result* values = at<Result>(lanes, whole ? op->result : Place{kScratchArea, 0});
      // A result may be one of the inputs, but no lane reads another's.
#pragma GCC ivdep
      for (unsigned lane = 0; lane < kLanes; ++lane) values[lane] = compute(lane);
      if (!whole) return blend_result<Bits>(op, lanes, active);
    }
    return run_next(op, lanes, active);
  }
};

template <typename Function>
constexpr Operation simd(const char* name, Function) {
  return make_operation<AllLanes>(name, &Function::operator());
}

template <typename T>
using Register = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <typename T>
Register<T> bits_of(T value) {
  return __builtin_bit_cast(Register<T>, value);
}

// As PTX has them: a NaN loses to a number, and of two zeros the negative is the less.
template <typename T>
T least(T a, T b) {
  const T chosen = (a < b) | (b != b) ? a : b;  // NOLINT(misc-redundant-expression)
  if constexpr (std::is_integral_v<T>) return chosen;
  return canonical(__builtin_bit_cast(T, bits_of(chosen) | (a == b ? bits_of(a) : 0)));
}
template <typename T>
T greatest(T a, T b) {
  const T chosen = (a > b) | (b != b) ? a : b;  // NOLINT(misc-redundant-expression)
  if constexpr (std::is_integral_v<T>) return chosen;
  return canonical(__builtin_bit_cast(T, bits_of(chosen) & (a == b ? bits_of(a) : ~Register<T>{0})));
}

f32 flushed(f32 value) {
  const u32 bits = bits_of(value);
  return __builtin_bit_cast(f32, (bits & 0x7F80'0000) == 0 ? bits & 0x8000'0000 : bits);
}

// For the halves. An inexact result is made odd, so that rounding it again to fewer bits is as rounding once.
f32 fma_to_odd(f32 a, f32 b, f32 c) {
  const f64 product = f64{a} * b, sum = product + c, from_c = sum - product;
  const f64 lost = (product - (sum - from_c)) + (c - from_c);
  const auto nearest = static_cast<f32>(sum);
  const f64 rest = (sum - nearest) + lost;
  const u32 bits = bits_of(nearest);
  const bool is_above = rest > 0, is_below = rest < 0, went_outward = bits >> 31 != 0 ? is_above : is_below;
  return __builtin_bit_cast(f32, (bits - went_outward) | (is_above | is_below));
}

template <typename T>
s32 to_s32(T a) {
  constexpr T kLimit = 2147483648.0;
  const s32 inside = static_cast<s32>((a > -kLimit) & (a < kLimit) ? a : 0);
  // A double's NaN is the least integer, and a float's is zero.
  const bool is_least = sizeof a == 8 ? !(a > -kLimit) : a <= -kLimit;
  return a >= kLimit ? INT32_MAX : is_least ? INT32_MIN : inside;
}

// Doubles hold these quotients exactly, and unlike integers they divide in SIMD.
s32 divide(s32 a, s32 b) { return b == 0 ? -1 : to_s32(static_cast<f64>(a) / b); }

#define CNUAS_ORDERED(T)                                                                           \
  simd("lt." #T, [](T a, T b) { return a < b; }), simd("le." #T, [](T a, T b) { return a <= b; }), \
      simd("min." #T, [](T a, T b) { return least(a, b); }),                                       \
      simd("max." #T, [](T a, T b) { return greatest(a, b); })
#define CNUAS_ARITHMETIC(T)                                          \
  CNUAS_ORDERED(T), simd("eq." #T, [](T a, T b) { return a == b; }), \
      simd("ne." #T, [](T a, T b) { return a != b; }),               \
      simd("add." #T, [](T a, T b) { return canonical(a + b); }),    \
      simd("sub." #T, [](T a, T b) { return canonical(a - b); }),    \
      simd("mul." #T, [](T a, T b) { return canonical(a * b); })
#define CNUAS_BITWISE(T, S)                                                                            \
  simd("copy." #T, [](T a) { return a; }), simd("and." #T, [](T a, T b) { return a & b; }),            \
      simd("or." #T, [](T a, T b) { return a | b; }), simd("xor." #T, [](T a, T b) { return a ^ b; }), \
      simd("mad." #T, [](T a, T b, T c) { return a * b + c; }),                                        \
      simd("ftz." #T, [](T a, T exponent, T sign) { return (a & exponent) == 0 ? a & sign : a; }),     \
      simd("select." #T, [](T a, T b, bool c) { return c ? a : b; }),                                  \
      simd("shl." #T,                                                                                  \
           [](T a, u32 b) { return (a << (b % (sizeof a * 8))) & -decltype(a){b < sizeof a * 8}; }),   \
      simd("shr." #T,                                                                                  \
           [](T a, u32 b) { return (a >> (b % (sizeof a * 8))) & -decltype(a){b < sizeof a * 8}; }),   \
      simd("shr." #S, [](S a, u32 b) { return a >> least<u32>(b, sizeof a * 8 - 1); })

constexpr Operation kOperations[] = {
    CNUAS_ARITHMETIC(u32),
    CNUAS_ARITHMETIC(u64),
    CNUAS_ARITHMETIC(f32),
    CNUAS_ARITHMETIC(f64),
    CNUAS_ORDERED(s32),
    CNUAS_ORDERED(s64),
    CNUAS_BITWISE(u32, s32),
    CNUAS_BITWISE(u64, s64),
    simd("mul.wide.u32", [](u32 a, u32 b) { return u64{a} * b; }),
    simd("mul.wide.s32", [](s32 a, s32 b) { return s64{a} * b; }),
    simd("mad.wide.u32", [](u32 a, u32 b, u64 c) { return u64{a} * b + c; }),
    simd("mad.wide.s32", [](s32 a, s32 b, u64 c) { return static_cast<u64>(s64{a} * b) + c; }),
    simd("mul.hi.u32", [](u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }),
    simd("mul.hi.s32", [](s32 a, s32 b) { return static_cast<s32>(s64{a} * b >> 32); }),
    simd("div.s32",
         [](s32 a, s32 b) { return b == -1 ? static_cast<s32>(-static_cast<u32>(a)) : divide(a, b); }),
    simd("div.f32", [](f32 a, f32 b) { return canonical(a / b); }),
    // A device multiplies by the reciprocal, which is 0 for so great a divisor.
    simd("div.approx.f32",
         [](f32 a, f32 b) {
           return canonical(a / (__builtin_fabsf(b) > 0x1p126F ? b * __builtin_inff() : b));
         }),
    simd("add.ftz.f32", [](f32 a, f32 b) { return canonical(flushed(flushed(a) + flushed(b))); }),
    simd("sub.ftz.f32", [](f32 a, f32 b) { return canonical(flushed(flushed(a) - flushed(b))); }),
    simd("mul.ftz.f32", [](f32 a, f32 b) { return canonical(flushed(flushed(a) * flushed(b))); }),
    simd("fma.ftz.f32",
         [](f32 a, f32 b, f32 c) {
           return canonical(flushed(__builtin_fmaf(flushed(a), flushed(b), flushed(c))));
         }),
    // For results whose NaNs nothing tells apart.
    simd("add.any_nan.f32", [](f32 a, f32 b) { return a + b; }),
    simd("sub.any_nan.f32", [](f32 a, f32 b) { return a - b; }),
    simd("mul.any_nan.f32", [](f32 a, f32 b) { return a * b; }),
    simd("fma.any_nan.f32", [](f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }),
    simd("div.f64", [](f64 a, f64 b) { return a / b; }),
    simd("fma.f32", [](f32 a, f32 b, f32 c) { return canonical(__builtin_fmaf(a, b, c)); }),
    simd("fma.f64", [](f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }),
    simd("sqrt.f32", [](f32 a) { return canonical(__builtin_sqrtf(a)); }),
    simd("sqrt.f64", [](f64 a) { return __builtin_sqrt(a); }),
    simd("rni.f32", [](f32 a) { return canonical(__builtin_rintf(a)); }),
    simd("rzi.f32", [](f32 a) { return canonical(__builtin_truncf(a)); }),
    simd("rmi.f32", [](f32 a) { return canonical(__builtin_floorf(a)); }),
    simd("rpi.f32", [](f32 a) { return canonical(__builtin_ceilf(a)); }),
    simd("cvt.u32.u64", [](u64 a) { return static_cast<u32>(a); }),
    simd("high.u64", [](u64 a) { return static_cast<u32>(a >> 32); }),
    simd("join.u64", [](u32 low, u32 high) { return u64{high} << 32 | low; }),
    simd("cvt.u64.u32", [](u32 a) { return u64{a}; }),
    simd("cvt.u64.s32", [](s32 a) { return s64{a}; }),
    simd("cvt.f32.s32", [](s32 a) { return static_cast<f32>(a); }),
    simd("cvt.f32.u32", [](u32 a) { return static_cast<f32>(a); }),
    simd("cvt.f32.f64", [](f64 a) { return static_cast<f32>(a); }),
    simd("cvt.f64.s32", [](s32 a) { return static_cast<f64>(a); }),
    simd("cvt.f64.f32", [](f32 a) { return static_cast<f64>(a); }),
    simd("cvt.f32.f16", [](u32 a) { return __cnuas_widen_half(a); }),
    simd("cvt.f32.bf16", [](u32 a) { return __cnuas_widen_bfloat(a); }),
    simd("cvt.f16.f32", [](f32 a) { return __cnuas_nearest_half(a); }),
    simd("cvt.bf16.f32", [](f32 a) { return __cnuas_nearest_bfloat(a); }),
    simd("fma_to_odd.f32", [](f32 a, f32 b, f32 c) { return fma_to_odd(a, b, c); }),
    simd("cvt.s32.f32", [](f32 a) { return to_s32(a); }),
    simd("cvt.s32.f64", [](f64 a) { return to_s32(a); }),
};

// Half a warp is one row of the commonest two-dimensional block, so runs are looked for in each half.
constexpr unsigned kRun = kLanes / 2;
// In elements. So much is done between a warp's accesses that the processor's own prefetching falls behind.
constexpr unsigned kAhead = 128;

// Whether the addresses of a run rise by `kStride` from the first.
template <u64 kStride>
[[gnu::always_inline]] inline bool is_run(const u64* addresses) {
  Longs expected{};
  for (unsigned lane = 0; lane < kLongsPerVector; ++lane) expected[lane] = lane * kStride;
  expected += addresses[0];
  Longs difference{};
  for (unsigned lane = 0; lane < kRun; lane += kLongsPerVector) {
    difference |= *reinterpret_cast<const Longs*>(addresses + lane) ^ (expected + lane * kStride);
  }
  return is_zero(difference);
}

// Null unless the access is aligned and within the op's window.
template <typename T>
[[gnu::always_inline]] inline T* in_window(const Op* op, const Lanes& lanes, u64 address, u64 count) {
  const Window& window = lanes.windows[op->window];
  const u64 offset = address - window.address;
  if (offset >= window.bytes || offset + count * sizeof(T) > window.bytes ||
      (address & op->alignment_mask) != 0) {
    return nullptr;
  }
  T* found = reinterpret_cast<T*>(window.memory + offset);
  if (found == nullptr) __builtin_unreachable();
  return found;
}

// Null unless every lane names the same sound word of its own local memory.
[[gnu::always_inline]] inline u32* stack_row(const Op* op, const Lanes& lanes, const u64* addresses,
                                             LaneMask active, u64 bytes) {
  const u64 first = addresses[__builtin_ctz(active)];
  const u64 offset = first + op->immediate - kLocalBase;
  if (bytes < 4 || offset >= lanes.stack_bytes || (offset & op->alignment_mask) != 0) return nullptr;
  u64 difference = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    difference |= (active & kLaneBit[lane]) != 0 ? addresses[lane] ^ first : 0;
  }
  return difference == 0 ? lanes.stack + offset / 4 * kLanes : nullptr;
}

// Visits each lane with its element, or with null if the access needs the slow path, which may move the
// window.
template <typename T, typename Visit>
[[gnu::always_inline]] inline void for_each_element(const Op* op, const Lanes& lanes, LaneMask left,
                                                    Visit visit) {
  const u64* addresses = at<u64>(lanes, op->inputs[0]);
  const u64 alignment_mask = op->alignment_mask, immediate = op->immediate;
  while (left != 0) {
    const Window window = lanes.windows[op->window];
    const u64 starts = window.bytes >= sizeof(T) ? window.bytes - sizeof(T) + 1 : 0;
    for (; left != 0; left &= left - 1) {
      const unsigned lane = __builtin_ctz(left);
      const u64 address = addresses[lane] + immediate;
      if (address - window.address >= starts || (address & alignment_mask) != 0) break;
      T* element = reinterpret_cast<T*>(window.memory + (address - window.address));
      if (element == nullptr) __builtin_unreachable();
      visit(lane, address, element);
    }
    if (left == 0) return;
    const unsigned lane = __builtin_ctz(left);
    visit(lane, addresses[lane] + immediate, nullptr);
    left &= left - 1;
  }
}

template <typename T>
[[gnu::noinline]] const Op* load_scattered(const Op* op, Lanes& lanes, LaneMask active, LaneMask left) {
  const u64* addresses = at<u64>(lanes, op->inputs[0]);
  Register<T>* result = at<Register<T>>(lanes, op->result);
  if (const u32* row = stack_row(op, lanes, addresses, left, sizeof(T))) {
    alignas(64) Register<T> values[kLanes];
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      values[lane] = row[lane];
      if constexpr (sizeof(T) == 8) values[lane] |= u64{row[kLanes + lane]} << 32;
    }
    blend(result, values, left);
  } else {
    for_each_element<T>(op, lanes, left, [&](unsigned lane, u64 address, const T* source) {
      result[lane] =
          source != nullptr ? *source : static_cast<T>(load_one(op, lanes, lane, address, sizeof(T)));
    });
  }
  return run_next(op, lanes, active);
}

template <typename To, typename From>
[[gnu::always_inline]] inline void copy_run(To* to, const From* from) {
  constexpr unsigned kStep = kVectorBytes / sizeof(Register<To>);
  using Sources [[gnu::vector_size(kStep * sizeof(From)), gnu::aligned(1)]] = From;
  using Targets [[gnu::vector_size(kStep * sizeof(To)), gnu::aligned(1)]] = To;
  for (unsigned lane = 0; lane < kRun; lane += kStep) {
    *reinterpret_cast<Targets*>(to + lane) =
        __builtin_convertvector(*reinterpret_cast<const Sources*>(from + lane), Targets);
  }
}

template <typename T>
[[gnu::always_inline]] inline void fill_run(T* to, T value) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  for (unsigned lane = 0; lane < kRun; lane += kVectorBytes / sizeof(T))
    *reinterpret_cast<Vector*>(to + lane) = Vector{} + value;
}

template <typename T>
const Op* load(const Op* op, Lanes& lanes, LaneMask active) {
  if (active != kAllLanes) return load_scattered<T>(op, lanes, active, active);
  const u64* addresses = at<u64>(lanes, op->inputs[0]);
  Register<T>* result = at<Register<T>>(lanes, op->result);
#pragma GCC unroll 2
  for (unsigned first = 0; first < kLanes; first += kRun) {
    const u64 address = addresses[first] + op->immediate;
    if (addresses[first] == addresses[first + 1]) {
      if (const T* one = in_window<T>(op, lanes, address, 1); one && is_run<0>(addresses + first)) {
        fill_run<Register<T>>(result + first, *one);
        continue;
      }
    } else if (const T* row = in_window<T>(op, lanes, address, kRun);
               row && op->alignment_mask < sizeof(T) && is_run<sizeof(T)>(addresses + first)) {
      __builtin_prefetch(row + kAhead);
      copy_run(result + first, row);
      continue;
    }
    return load_scattered<T>(op, lanes, active, kAllLanes << first);
  }
  return run_next(op, lanes, active);
}

template <typename T>
[[gnu::noinline]] const Op* store_scattered(const Op* op, Lanes& lanes, LaneMask active, LaneMask left) {
  const u64* addresses = at<u64>(lanes, op->inputs[0]);
  const Register<T>* values = at<Register<T>>(lanes, op->inputs[1]);
  if (u32* row = stack_row(op, lanes, addresses, left, sizeof(T))) {
    for (unsigned word = 0; word < sizeof(T) / 4; ++word) {
      alignas(64) u32 words[kLanes];
      for (unsigned lane = 0; lane < kLanes; ++lane)
        words[lane] = static_cast<u32>(values[lane] >> word * 32);
      blend(row + word * kLanes, words, left);
    }
  } else {
    for_each_element<T>(op, lanes, left, [&](unsigned lane, u64 address, T* target) {
      if (target != nullptr) {
        *target = static_cast<T>(values[lane]);
      } else {
        store_one(op, lanes, lane, address, sizeof(T), values[lane]);
      }
    });
  }
  return run_next(op, lanes, active);
}

template <typename T>
const Op* store(const Op* op, Lanes& lanes, LaneMask active) {
  if (active != kAllLanes || op->alignment_mask >= sizeof(T))
    return store_scattered<T>(op, lanes, active, active);
  const u64* addresses = at<u64>(lanes, op->inputs[0]);
  const Register<T>* values = at<Register<T>>(lanes, op->inputs[1]);
#pragma GCC unroll 2
  for (unsigned first = 0; first < kLanes; first += kRun) {
    T* row = in_window<T>(op, lanes, addresses[first] + op->immediate, kRun);
    if (row == nullptr || !is_run<sizeof(T)>(addresses + first)) {
      return store_scattered<T>(op, lanes, active, kAllLanes << first);
    }
    __builtin_prefetch(row + kAhead, 1);
    copy_run(row, values + first);
  }
  return run_next(op, lanes, active);
}

}  // namespace

const SimdTarget& CNUAS_SIMD_TARGET() {
  static constexpr SimdTarget kTarget{CNUAS_SIMD_NAME,
                                      kOperations,
                                      sizeof kOperations / sizeof *kOperations,
                                      {load<std::uint8_t>, load<std::uint16_t>, load<u32>, load<u64>},
                                      {store<std::uint8_t>, store<std::uint16_t>, store<u32>, store<u64>}};
  return kTarget;
}

}  // namespace cnuas::gpu
