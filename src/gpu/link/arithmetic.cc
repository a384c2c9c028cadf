#include "gpu/link/arithmetic.h"

#include <bit>
#include <cmath>

#include "gpu/include/cnuas/rounding.h"

namespace cnuas::gpu::link {
namespace {

template <typename Number>
struct Native {
  using Stored = Number;
  static Number widen(Number value) { return value; }
  static Number narrow(Number value) { return value; }
};

template <float kWiden(unsigned), unsigned kNarrow(float)>
struct Small {
  using Stored = std::uint16_t;
  static float widen(Stored bits) { return kWiden(bits); }
  static Stored narrow(float value) { return static_cast<Stored>(kNarrow(value)); }
};
using Half = Small<__cnuas_widen_half, __cnuas_nearest_half>;
using Bfloat = Small<__cnuas_widen_bfloat, __cnuas_nearest_bfloat>;

// As on a device, a number beats a NaN, and of two zeros the negative is the less.
template <bool kGreatest, typename Number>
Number extreme(Number a, Number b) {
  const bool beats = kGreatest ? a < b : b < a;
  if constexpr (std::is_floating_point_v<Number>) {
    using Bits = std::conditional_t<sizeof(Number) == 8, std::uint64_t, std::uint32_t>;
    const auto first = std::bit_cast<Bits>(a), second = std::bit_cast<Bits>(b);
    if (a == b) return std::bit_cast<Number>(kGreatest ? first & second : first | second);
    if (std::isnan(a)) return b;
  }
  return beats ? b : a;
}

template <typename Visitor>
void with_format(Element element, Visitor visit) {
  switch (element) {
    case Element::kInt8: return visit(Native<std::int8_t>{});
    case Element::kUint8: return visit(Native<std::uint8_t>{});
    case Element::kInt32: return visit(Native<std::int32_t>{});
    case Element::kUint32: return visit(Native<std::uint32_t>{});
    case Element::kInt64: return visit(Native<std::int64_t>{});
    case Element::kUint64: return visit(Native<std::uint64_t>{});
    case Element::kHalf: return visit(Half{});
    case Element::kFloat: return visit(Native<float>{});
    case Element::kDouble: return visit(Native<double>{});
    case Element::kBfloat: return visit(Bfloat{});
  }
}

template <typename Format>
auto load(const std::uint8_t* from) {
  typename Format::Stored value;
  std::memcpy(&value, from, sizeof value);
  return Format::widen(value);
}

// `value_at` takes an offset in bytes.
template <typename Format, typename Function>
void fill(std::uint8_t* to, std::size_t bytes, Function value_at) {
  using Stored = typename Format::Stored;
  using Wide = decltype(Format::widen({}));
  const std::size_t count = bytes / sizeof(Stored);
#pragma GCC ivdep
  for (std::size_t index = 0; index < count; ++index) {
    const Stored value = Format::narrow(static_cast<Wide>(value_at(index * sizeof(Stored))));
    std::memcpy(to + index * sizeof value, &value, sizeof value);
  }
}

}  // namespace

std::size_t size_of(Element element) {
  std::size_t size = 0;
  with_format(element, [&]<typename Format>(Format) { size = sizeof(typename Format::Stored); });
  return size;
}

void combine(Element element, Reduction reduction, std::uint8_t* to, const std::uint8_t* left,
             const std::uint8_t* right, std::size_t bytes) {
  with_format(element, [=]<typename Format>(Format) {
    const auto apply = [=](auto operation) {
      fill<Format>(to, bytes, [=](std::size_t at) {
        return operation(load<Format>(left + at), load<Format>(right + at));
      });
    };
    switch (reduction) {
      case Reduction::kSum: return apply([](auto a, auto b) { return a + b; });
      case Reduction::kProduct: return apply([](auto a, auto b) { return a * b; });
      case Reduction::kMax: return apply([](auto a, auto b) { return extreme<true>(a, b); });
      case Reduction::kMin: return apply([](auto a, auto b) { return extreme<false>(a, b); });
    }
  });
}

void scale(Element element, std::uint8_t* to, Bytes from, const std::uint8_t* factor) {
  with_format(element, [=]<typename Format>(Format) {
    fill<Format>(to, from.size(), [source = from.data(), times = load<Format>(factor)](std::size_t at) {
      return load<Format>(source + at) * times;
    });
  });
}

std::array<std::uint8_t, 8> reciprocal(Element element, std::uint32_t number) {
  std::array<std::uint8_t, 8> result{};
  with_format(element, [&]<typename Format>(Format) {
    fill<Format>(result.data(), size_of(element), [&](std::size_t) { return 1.0 / number; });
  });
  return result;
}

void divide(Element element, MutableBytes values, std::uint32_t divisor) {
  with_format(element, [=]<typename Format>(Format) {
    using Wide = decltype(+Format::widen({}));
    fill<Format>(values.data(), values.size(), [source = values.data(), divisor](std::size_t at) {
      return load<Format>(source + at) / static_cast<Wide>(divisor);
    });
  });
}

}  // namespace cnuas::gpu::link
