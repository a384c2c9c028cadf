// What NVIDIA's PTX manual says that an instruction gives, worked out in another way than the engine's: each
// value is an x87 long double, which holds any operand exactly, and is rounded once by scaling it to a whole
// number of the result's last places.
#pragma once

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <set>
#include <sstream>
#include <string>

#include "inputs.h"

using Real = long double;
using Whole = __int128;

inline bool is_float(Type type) { return type >= f16; }
inline bool is_signed(Type type) { return type == s8 || type == s16 || type == s32 || type == s64; }

inline Whole whole_of(Bits bits, Type type) {
  const Format format = format_of(type);
  bits &= format.all();
  return is_signed(type) && (bits & format.sign()) != 0 ? bits - 2 * Whole{format.sign()} : bits;
}

inline Real real_of(Bits bits, Format format) {
  const Bits magnitude = bits & (format.sign() - 1), fraction = magnitude % format.least_normal();
  const int field = static_cast<int>(magnitude >> format.fraction_bits);
  const Real size = magnitude >= format.infinity()
                        ? (fraction != 0 ? NAN : INFINITY)
                        : ldexpl(field != 0 ? fraction + format.least_normal() : fraction,
                                 std::max(field, 1) - format.bias() - format.fraction_bits);
  return (bits & format.sign()) != 0 ? -size : size;
}

// `way` is the second letter of a rounding modifier.
inline Real round_to_whole(Real value, char way) {
  return way == 'z'   ? truncl(value)
         : way == 'm' ? floorl(value)
         : way == 'p' ? ceill(value)
         : way == 'a' ? roundl(value)
                      : rintl(value);
}

inline Bits bits_of(Real value, Format format, char way, bool stays_finite) {
  if (std::isnan(value)) return format.sign() - 1;
  const Bits sign = std::signbit(value) ? format.sign() : 0;
  if (std::isinf(value)) return sign | (format.infinity() - stays_finite);
  const int field = std::max(value != 0 ? ilogbl(value) + format.bias() : 0, 1);
  const Real places = fabsl(round_to_whole(ldexpl(value, format.bias() + format.fraction_bits - field), way));
  const Whole magnitude = Whole{field - 1} * format.least_normal() + static_cast<Bits>(places);
  const bool rounds_inward = way == 'z' || way == (sign != 0 ? 'p' : 'm');
  return sign |
         static_cast<Bits>(std::min<Whole>(magnitude, format.infinity() - (stays_finite || rounds_inward)));
}

class Instruction {
 public:
  Instruction(const std::string& form, Type result, const std::array<Type, 3>& inputs)
      : result_(result), inputs_(inputs) {
    std::istringstream parts(form);
    std::getline(parts, opcode_, '.');
    for (std::string part; std::getline(parts, part, '.');) modifiers_.insert(part);
    for (const char* way : {"rz", "rm", "rp", "rna", "rzi", "rmi", "rpi"}) {
      if (has(way)) way_ = way == std::string("rna") ? 'a' : way[1];
    }
    to_whole_ = has("rni") || has("rzi") || has("rmi") || has("rpi");
    flushes_ = has("ftz"), saturates_ = has("sat"), rectifies_ = has("relu"),
    stays_finite_ = has("satfinite");
  }

  Bits result_for(Case in) const {
    if (is_pair(inputs_[0])) return on_one({in.a >> 16, in.b >> 16, in.c >> 16}) << 16 | on_one(in);
    return is_pair(result_) ? on_one(in) << 16 | on_one({in.b, 0, 0}) : on_one(in);
  }

  bool allows(Case in, Bits got) const {
    const Bits wanted = result_for(in);
    if (got == wanted) return true;
    if ((opcode_ == "div" || opcode_ == "rem") && !is_float(result_))
      return in.b == 0;  // left to the machine
    if (!is_float(result_) || !is_free_in_its_nan()) return false;
    const Format format = format_of(result_);
    const auto agrees = [&](int shift) {
      return ((got ^ wanted) >> shift & format.all()) == 0 ||
             (std::isnan(real_of(got >> shift, format)) && std::isnan(real_of(wanted >> shift, format)));
    };
    return agrees(0) && (!is_pair(result_) || agrees(16));
  }

 private:
  bool has(const char* modifier) const { return modifiers_.count(modifier) != 0; }

  // Elsewhere a NaN has every bit but the sign, as CUDA's programming guide says.
  bool is_free_in_its_nan() const {
    return result_ == f64 || opcode_ == "abs" || opcode_ == "neg" ||
           (opcode_ == "cvt" && (result_ == f32 || inputs_[0] != f32));
  }

  // In a conversion, only single precision is flushed.
  bool flushes(Type type) const { return flushes_ && (opcode_ != "cvt" || type == f32); }

  Real operand(Bits bits, Type type) const {
    if (!is_float(type)) return static_cast<Real>(whole_of(bits, type));
    const Format format = format_of(type);
    return real_of(flushes(type) && (bits & format.infinity()) == 0 ? bits & format.sign() : bits, format);
  }

  Bits on_one(Case in) const {
    if (!is_float(inputs_[0]) && !is_float(result_)) return in_register(on_integers(in));
    const Real a = operand(in.a, inputs_[0]), b = operand(in.b, inputs_[1]), c = operand(in.c, inputs_[2]);
    if (opcode_ == "setp") return compare(a, b);
    if (has("e4m3x2") || has("e5m2x2")) return to_eight_bits(a) << 8 | to_eight_bits(b);
    if (!is_float(result_)) return in_register(to_integer(a));
    Real value = on_floats(a, b, c);
    if (saturates_) value = value > 0 ? std::min<Real>(value, 1) : 0;
    if (rectifies_ && value <= 0) value = 0;
    if (has("tf32")) return bits_of(value, {19, 10}, way_, stays_finite_) << 13;
    const Format format = format_of(result_);
    const Bits bits = bits_of(value, format, way_, stays_finite_);
    return flushes(result_) && (bits & format.infinity()) == 0 ? bits & format.sign() : bits;
  }

  // The tests keep 8 bits in a register of 32, to which they are extended.
  Bits in_register(Whole value) const {
    const Format format = format_of(result_);
    return static_cast<Bits>(whole_of(static_cast<Bits>(value), result_)) &
           (format.bits == 8 ? 0xFFFFFFFF : format.all());
  }

  Whole clamped(Real value) const {
    const Format format = format_of(result_);
    const Real least = is_signed(result_) ? -Real(format.sign()) : 0;
    return static_cast<Whole>(std::clamp<Real>(value, least, least + format.all()));
  }

  Whole to_integer(Real value) const {
    if (!std::isnan(value)) return clamped(round_to_whole(value, way_));
    const Format format = format_of(result_);
    return inputs_[0] == f64 || format.bits == 64 ? format.sign() : 0;
  }

  // By search among all that the format has, in which an even index is an even fraction.
  Bits to_eight_bits(Real value) const {
    if (std::isnan(value)) return 0x7F;
    if (rectifies_ && value <= 0) return 0;
    const int fraction_bits = has("e4m3x2") ? 3 : 2, last = fraction_bits == 3 ? 0x7E : 0x7B;
    const auto size = [&](int bits) {
      const int unit = 1 << fraction_bits, bias = 63 >> fraction_bits;
      return ldexpl(bits < unit ? bits : unit + bits % unit, std::max(bits / unit, 1) - bias - fraction_bits);
    };
    int bits = 0;
    for (int step = 64; step > 0; step /= 2)
      bits += bits + step <= last && size(bits + step) <= fabsl(value) ? step : 0;
    const Real middle = (size(bits) + size(bits + 1)) / 2;
    bits += bits < last && (fabsl(value) > middle || (fabsl(value) == middle && bits % 2 != 0));
    return (std::signbit(value) ? 0x80 : 0) | bits;
  }

  bool compare(Real a, Real b) const {
    if (std::isnan(a) || std::isnan(b))
      return has("equ") || has("neu") || has("ltu") || has("leu") || has("gtu") || has("geu") || has("nan");
    return has("num") || ((has("eq") || has("equ")) && a == b) || ((has("ne") || has("neu")) && a != b) ||
           ((has("lt") || has("ltu")) && a < b) || ((has("le") || has("leu")) && a <= b) ||
           ((has("gt") || has("gtu")) && a > b) || ((has("ge") || has("geu")) && a >= b);
  }

  Real extreme(Real a, Real b) const {
    if (std::isnan(a) || std::isnan(b)) {
      if (has("NaN") || (std::isnan(a) && std::isnan(b))) return NAN;
    }
    const Real sign = std::signbit(a) != std::signbit(b) ? -1 : 1;
    if (has("abs")) a = fabsl(a), b = fabsl(b);
    const bool a_is_less = a == b ? std::signbit(a) : a < b;
    const Real chosen = std::isnan(a) ? b : std::isnan(b) || a_is_less == (opcode_ == "min") ? a : b;
    return has("xorsign") ? copysignl(chosen, sign) : chosen;
  }

  Real in_mode(int mode, Real a, Real b, Real c) const {
    const char first = opcode_[0], last = opcode_.back();
    fesetround(mode);
    const volatile Real x = a, y = b, z = c;
    const volatile Real result = first == 'a'   ? x + y
                                 : last == 'b'  ? x - y
                                 : first == 'm' ? x * y
                                 : first == 'f' ? fmal(x, y, z)
                                 : first == 'd' ? x / y
                                 : first == 'r' ? 1 / x
                                                : sqrtl(x);
    fesetround(FE_TONEAREST);
    return result;
  }

  Real on_floats(Real a, Real b, Real c) const {
    if (opcode_ == "cvt") return to_whole_ ? round_to_whole(a, way_) : a;
    if (opcode_ == "abs" || opcode_ == "neg") return opcode_ == "abs" ? fabsl(a) : -a;
    if (opcode_ == "min" || opcode_ == "max") return extreme(a, b);
    // Of the two long doubles round an inexact result, the odd one is no tie or edge of any narrower type.
    const Real below = in_mode(FE_DOWNWARD, a, b, c), above = in_mode(FE_UPWARD, a, b, c);
    if (below == above || std::isnan(below)) return way_ == 'm' ? below : above;
    return static_cast<Bits>(scalbnl(fabsl(below), 63 - ilogbl(below))) % 2 != 0 ? below : above;
  }

  Whole on_integers(Case in) const {
    const Whole a = whole_of(in.a, inputs_[0]), b = whole_of(in.b, inputs_[1]),
                c = whole_of(in.c, inputs_[2]);
    const int bits = format_of(inputs_[0]).bits;
    const auto saturated = [&](Whole value) {
      return saturates_ ? clamped(static_cast<Real>(value)) : value;
    };
    const auto counted = [&](Whole given) {
      return static_cast<int>(has("wrap") ? given % 32 : std::min<Whole>(given, bits));
    };
    const auto product = static_cast<unsigned __int128>(a) * b >> (has("hi") ? bits : 0);
    if (opcode_ == "cvt" && has("pack")) return packed(a, b, c);
    if (opcode_ == "cvt") return saturated(a);
    if (opcode_ == "add" || opcode_ == "sub") return saturated(opcode_ == "add" ? a + b : a - b);
    if (opcode_ == "mul" || opcode_ == "mad")
      return saturated(whole_of(static_cast<Bits>(product), result_) + c);
    if (opcode_ == "div" || opcode_ == "rem") return b == 0 ? 0 : opcode_ == "div" ? a / b : a % b;
    if (opcode_ == "min" || opcode_ == "max") return opcode_ == "min" ? std::min(a, b) : std::max(a, b);
    if (opcode_ == "abs" || opcode_ == "neg") return opcode_ == "abs" && a > 0 ? a : -a;
    if (opcode_ == "shl") return static_cast<unsigned __int128>(a) << counted(b);
    if (opcode_ == "shr") return a >> counted(b);
    if (opcode_ == "shf") return has("l") ? (b << 32 | a) << counted(c) >> 32 : (b << 32 | a) >> counted(c);
    if (opcode_ == "bmsk") return ((Whole{1} << counted(b)) - 1) << counted(a);
    if (opcode_ == "szext") return field_of(in.a, 0, counted(b), is_signed(result_));
    if (opcode_ == "prmt") return permuted(in);
    const int width = opcode_ == "dp4a" ? 8 : 16;
    Whole sum = c;
    for (int index = 0; index < 32 / width; ++index) {
      sum += field_of(in.a, index * width, width, is_signed(inputs_[0])) *
             field_of(in.b, 8 * index + (has("hi") ? 16 : 0), 8, is_signed(inputs_[1]));
    }
    return sum;
  }

  static Whole field_of(Bits bits, int first, int length, bool has_sign) {
    const Whole values = Whole{1} << length, field = (bits >> first) % values;
    return has_sign && 2 * field >= values ? field - values : field;
  }

  Whole packed(Whole a, Whole b, Whole c) const {
    const int bits = has("u16") || has("s16") ? 16 : has("u8") || has("s8") ? 8 : 4;
    const Whole values = 1 << bits, least = has("s16") || has("s8") || has("s4") ? -values / 2 : 0;
    const auto part = [&](Whole value) {
      return std::clamp(value, least, least + values - 1) & (values - 1);
    };
    return (c * values + part(a)) * values + part(b);
  }

  Whole permuted(Case in) const {
    const int mode = in.c & 3;
    Whole result = 0;
    for (int place = 0; place < 4; ++place) {
      const int selector = has("f4e")    ? mode + place
                           : has("b4e")  ? (mode - place) & 7
                           : has("rc8")  ? mode
                           : has("ecl")  ? std::max(mode, place)
                           : has("ecr")  ? std::min(mode, place)
                           : has("rc16") ? mode % 2 * 2 + place % 2
                                         : in.c >> 4 * place & 15;
      const Whole byte = field_of(in.b << 32 | in.a, selector % 8 * 8, 8, true);
      result |= (byte >> (selector / 8 * 7) & 0xFF) << 8 * place;
    }
    return result;
  }

  Type result_;
  std::array<Type, 3> inputs_;
  std::string opcode_;
  std::set<std::string, std::less<>> modifiers_;
  char way_ = 'n';
  bool to_whole_, flushes_, saturates_, rectifies_, stays_finite_;
};
