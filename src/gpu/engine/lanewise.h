// Turns a function of one lane's values into the handler of an op. A `bool` stands for a predicate.
// Everything here has internal linkage, for the reason that op.h gives.
#pragma once

#include <type_traits>
#include <utility>

#include "gpu/engine/op.h"

namespace cnuas::gpu {

using u32 = std::uint32_t;
using s32 = std::int32_t;
using u64 = std::uint64_t;
using s64 = std::int64_t;
using f32 = float;
using f64 = double;

// What a device's single-precision arithmetic gives for every NaN.
static constexpr u32 kCanonicalNan = 0x7FFF'FFFF;

template <typename T>
[[gnu::always_inline]] static inline T canonical(T value) {
  if constexpr (std::is_same_v<T, f32>) {
    return __builtin_isnan(value) ? __builtin_bit_cast(f32, kCanonicalNan) : value;
  }
  return value;
}

template <typename T>
static constexpr Width kWidthOf = std::is_same_v<T, bool> ? Width::kPredicate
                                  : sizeof(T) == 8        ? Width::k64
                                                          : Width::k32;

template <typename T>
[[gnu::always_inline]] static inline T* at(const Lanes& lanes, Place place) {
  return reinterpret_cast<T*>(lanes.areas[place.area] + place.offset);
}

[[gnu::always_inline]] static inline const Op* run_next(const Op* op, Lanes& lanes, LaneMask active) {
  return op[1].run(op + 1, lanes, active);
}

template <typename Visit>
[[gnu::always_inline]] static inline void for_each_lane(LaneMask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<unsigned>(__builtin_ctz(mask)));
}

[[gnu::always_inline]] static inline void write_predicate(const Op* op, Lanes& lanes, LaneMask active,
                                                          LaneMask value) {
  LaneMask& result = *at<LaneMask>(lanes, op->result);
  result = (result & ~active) | (value & active);
}

// A table, because compilers vectorise a test against it better than a shift by the lane's number.
alignas(64) static constexpr u32 kLaneBit[kLanes] = {
    1U << 0,  1U << 1,  1U << 2,  1U << 3,  1U << 4,  1U << 5,  1U << 6,  1U << 7,
    1U << 8,  1U << 9,  1U << 10, 1U << 11, 1U << 12, 1U << 13, 1U << 14, 1U << 15,
    1U << 16, 1U << 17, 1U << 18, 1U << 19, 1U << 20, 1U << 21, 1U << 22, 1U << 23,
    1U << 24, 1U << 25, 1U << 26, 1U << 27, 1U << 28, 1U << 29, 1U << 30, 1U << 31};

// An input as a loop over lanes reads it.
template <typename T>
[[gnu::always_inline]] static inline auto input_at(const Lanes& lanes, Place place) {
  if constexpr (std::is_same_v<T, bool>) {
    return [mask = *at<LaneMask>(lanes, place)](unsigned lane) { return (mask & kLaneBit[lane]) != 0; };
  } else {
    return [values = at<const T>(lanes, place)](unsigned lane) { return values[lane]; };
  }
}

// `Style::run<Result>(op, lanes, active, compute)` does the op, where `compute(lane)` gives one result.
template <typename Style, typename Function, typename Result, typename... Inputs, std::size_t... kIndex>
static constexpr Operation make_operation(const char* name, Result (Function::*)(Inputs...) const,
                                          std::index_sequence<kIndex...>) {
  const Handler run = [](const Op* op, Lanes& lanes, LaneMask active) {
    return [&](auto... inputs) __attribute__((always_inline)) {
      return Style::template run<Result>(op, lanes, active,
                                         [=](unsigned lane) { return Function{}(inputs(lane)...); });
    }
    (input_at<Inputs>(lanes, op->inputs[kIndex])...);
  };
  return {name, run, kWidthOf<Result>, {kWidthOf<Inputs>...}};
}

template <typename Style, typename Function, typename Result, typename... Inputs>
static constexpr Operation make_operation(const char* name, Result (Function::*call)(Inputs...) const) {
  return make_operation<Style>(name, call, std::index_sequence_for<Inputs...>{});
}

}  // namespace cnuas::gpu
