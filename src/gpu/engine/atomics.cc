// Ops that read, change and write memory in one step.
#include <bit>
#include <cmath>

#include "gpu/engine/handlers.h"
#include "gpu/engine/lanewise.h"
#include "gpu/engine/warp.h"
#include "gpu/include/cnuas/rounding.h"

namespace cnuas::gpu::handlers {
namespace {

template <typename T>
T add_small_floats(T a, T b, float (*widen)(u32), u32 (*narrow)(float)) {
  const auto sum = [&](int shift) {
    return narrow(widen(static_cast<u32>(u64{a} >> shift)) + widen(static_cast<u32>(u64{b} >> shift)));
  };
  return static_cast<T>(sum(0) | sum(16) << 16);
}

// The adder beside global memory has no subnormal floats.
u32 add_floats(u32 a, u32 b, bool flushes) {
  const auto seen = [&](u32 bits) {
    return flushes && (bits & 0x7F80'0000) == 0 ? bits & 0x8000'0000 : bits;
  };
  const f32 sum = std::bit_cast<f32>(seen(a)) + std::bit_cast<f32>(seen(b));
  return std::isnan(sum) ? kCanonicalNan : seen(std::bit_cast<u32>(sum));
}

template <typename T>
T combine(std::int64_t how, T old, T value, T second, bool is_global) {
  using Signed = std::make_signed_t<T>;
  switch (how) {
    case kAdd: return static_cast<T>(old + value);
    case kMinSigned: return static_cast<Signed>(old) < static_cast<Signed>(value) ? old : value;
    case kMaxSigned: return static_cast<Signed>(old) > static_cast<Signed>(value) ? old : value;
    case kMin: return std::min(old, value);
    case kMax: return std::max(old, value);
    case kAnd: return old & value;
    case kOr: return old | value;
    case kXor: return old ^ value;
    case kIncrement: return static_cast<T>(old >= value ? 0 : old + 1);
    case kDecrement: return static_cast<T>(old == 0 || old > value ? value : old - 1);
    case kCompareExchange: return old == value ? second : old;
    case kAddHalf: return add_small_floats(old, value, __cnuas_widen_half, __cnuas_nearest_half);
    case kAddBrainFloat: return add_small_floats(old, value, __cnuas_widen_bfloat, __cnuas_nearest_bfloat);
    case kAddFloat:
      if constexpr (sizeof(T) == 4) return add_floats(old, value, is_global);
      if constexpr (sizeof(T) == 8)
        return std::bit_cast<T>(std::bit_cast<f64>(old) + std::bit_cast<f64>(value));
      [[fallthrough]];
    default: return value;
  }
}

template <typename T, typename Register>
const Op* atomic(const Op* op, Lanes& lanes, LaneMask active) {
  const u64* addresses = at<u64>(lanes, op->inputs[0]);
  const Register* values = at<Register>(lanes, op->inputs[1]);
  const Register* seconds = at<Register>(lanes, op->inputs[2]);
  Register* result = at<Register>(lanes, op->result);
  for_each_lane(active, [&](unsigned lane) {
    const u64 address = addresses[lane];
    const auto updated = [&](T old) {
      return combine(op->immediate, old, static_cast<T>(values[lane]), static_cast<T>(seconds[lane]),
                     !is_in_space(address, kSharedBase));
    };
    T* word = reinterpret_cast<T*>(locate(op, warp_of(lanes), lane, address, sizeof(T), "atomic"));
    T old = 0;
    if (is_in_space(address, kLocalBase)) {
      old = static_cast<T>(load_one(op, lanes, lane, address, sizeof(T)));
      store_one(op, lanes, lane, address, sizeof(T), updated(old));
    } else if (is_in_space(address, kSharedBase)) {
      old = std::exchange(*word, updated(*word));  // only this thread runs the block
    } else {
      const std::atomic_ref<T> contended(*word);
      for (old = contended.load(); !contended.compare_exchange_weak(old, updated(old));) continue;
    }
    result[lane] = old;
  });
  return run_next(op, lanes, active);
}

}  // namespace

u32 combine_words(Combine how, u32 a, u32 b) { return combine<u32>(how, a, b, 0, false); }

const Op* atomic_32(const Op* op, Lanes& lanes, LaneMask active) {
  return op->alignment_mask == 1 ? atomic<std::uint16_t, u32>(op, lanes, active)
                                 : atomic<u32, u32>(op, lanes, active);
}

const Op* atomic_64(const Op* op, Lanes& lanes, LaneMask active) {
  return atomic<u64, u64>(op, lanes, active);
}

}  // namespace cnuas::gpu::handlers
