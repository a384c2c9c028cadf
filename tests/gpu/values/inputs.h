// The operands that every instruction and intrinsic is tried on: all combinations of each type's edge values,
// and then seeded ones that crowd round ties and the limits of other types.
#pragma once

#include <array>
#include <random>
#include <vector>

using Bits = unsigned long long;

// A `count` is a shift or the position of a field. A `truth` is 0 or 1.
// clang-format off
enum Type { none, truth, count, u8, s8, u16, s16, u32, s32, u64, s64, f16, bf16, f32, f64, f16x2, bf16x2 };
// clang-format on

constexpr int kCases = 4096;
struct Case {
  Bits a, b, c;
};

struct Format {
  int bits;
  int fraction_bits;  // 0 for an integer

  Bits sign() const { return 1ULL << (bits - 1); }
  Bits all() const { return sign() * 2 - 1; }
  Bits least_normal() const { return 1ULL << fraction_bits; }
  Bits infinity() const { return sign() - least_normal(); }
  int bias() const { return (1 << (bits - fraction_bits - 2)) - 1; }
};

inline bool is_pair(Type type) { return type == f16x2 || type == bf16x2; }

// Of a pair, that of one half.
inline Format format_of(Type type) {
  if (type == f16 || type == f16x2) return {16, 10};
  if (type == bf16 || type == bf16x2) return {16, 7};
  if (type == f32) return {32, 23};
  if (type == f64) return {64, 52};
  return {type >= u8 ? 8 << (type - u8) / 2 : 32, 0};
}

// Those that matter most come first, since three operands have room for no others.
inline std::vector<Bits> edges_of(Type type) {
  if (type == none) return {0};
  if (type == count) return {0, 1, 8, 15, 16, 31, 32, 33, 63, 64, 255, 256, 257, 0xFFFFFFFF, 7, 17, 65};
  const Format format = format_of(type);
  const Bits sign = format.sign();
  std::vector<Bits> edges;
  if (format.fraction_bits == 0) {
    edges = {0, 1, ~0ULL, sign, sign - 1, sign + 1, 2, ~1ULL, 3, 0x80808080, 0x7F7F7F7F, 0x80007FFF};
    for (const int power : {7, 8, 15, 16, 23, 24, 31, 32}) {
      edges.insert(edges.end(), {1ULL << power, (1ULL << power) - 1, 0 - (1ULL << power), ~(1ULL << power)});
    }
    for (Bits& edge : edges) edge &= format.all();
    return edges;
  }
  const Bits unit = format.least_normal(), one = format.bias() * unit, infinity = format.infinity();
  for (const Bits magnitude : {0ULL,
                               one,
                               infinity,
                               infinity + unit / 2 + 5,
                               1ULL,
                               infinity - 1,
                               unit,
                               one - 1,
                               infinity + 1,
                               infinity + unit / 2,
                               sign - 1,
                               unit - 1,
                               unit / 2,
                               unit + 1,
                               2 * unit - 1,
                               one + 1,
                               one - unit,
                               one + unit / 2,
                               one + unit,
                               one + unit + unit / 4,
                               one + unit + unit / 2,
                               infinity - unit}) {
    edges.insert(edges.end(), {magnitude, magnitude | sign});
  }
  return edges;
}

class Seeded {
 public:
  Bits next(Type type) {
    if (type == none) return 0;
    if (type == count) return below(70);
    const Format format = format_of(type);
    const bool negative = below(2) != 0;
    if (format.fraction_bits == 0) {
      const int length = below(2) != 0 ? format.bits : 1 + below(format.bits);
      const Bits magnitude = 1ULL << (length - 1) | digits(length - 1);
      return (negative ? 0 - magnitude : magnitude) & format.all();
    }
    const Bits field = exponent_field(format);
    return (negative ? format.sign() : 0) | field << format.fraction_bits | digits(format.fraction_bits);
  }

 private:
  int below(int limit) { return static_cast<int>(engine_() % limit); }

  // Any head, as long as some type's fraction, and then a tail that is at or beside a tie for that type.
  Bits digits(int length) {
    constexpr int kFractionBits[] = {2, 3, 7, 10, 23, 52};
    const int head = below(3) != 0 ? kFractionBits[below(6)] : below(length + 1);
    const int kind = below(8);
    const Bits any = engine_(), first = kind == 0 ? 0 : kind == 1 ? ~0ULL : any;
    const Bits all = (1ULL << length) - 1;
    if (head >= length) return first & all;
    const Bits tie = 1ULL << (length - head - 1), tail = 2 * tie - 1;
    const Bits tails[] = {0, 1, tie - 1, tie, tie, tie + 1, tail, any};
    return ((first & ~tail) | (tails[below(8)] & tail)) & all;
  }

  int exponent_field(Format format) {
    constexpr int kLimits[] = {-149, -133, -126, -63, -24, -14, -8, 7, 15, 23, 31, 52, 63, 127};
    const int last = 2 * format.bias(), kind = below(8);
    int field = format.bias() + below(8) - 3;
    if (kind == 0) field = below(3);
    if (kind == 1) field = below(last + 1);
    if (kind >= 5) {
      field = format.bias() + kLimits[below(14)];
      field += below(4) - 2;
    }
    return field >= 0 && field <= last ? field : below(last + 1);
  }

  std::mt19937_64 engine_{14};
};

inline void fill_cases(const std::array<Type, 3>& types, Case* cases) {
  std::array<std::vector<Bits>, 3> edges;
  int combinations = 1;
  for (int input = 0; input < 3; ++input) {
    edges[input] = edges_of(types[input]);
    if (types[2] != none) edges[input].resize(14);
    combinations *= static_cast<int>(edges[input].size());
  }
  Seeded seeded;
  for (int index = 0; index < kCases; ++index) {
    Bits values[3];
    for (size_t input = 0, rest = index; input < 3; rest /= edges[input++].size()) {
      const Type type = types[input];
      values[input] = index < combinations ? edges[input][rest % edges[input].size()] : seeded.next(type);
      if (is_pair(type))
        values[input] =
            index % 2 ? values[input] << 16 | seeded.next(type) : values[input] | seeded.next(type) << 16;
    }
    cases[index] = {values[0], values[1], values[2]};
  }
}
