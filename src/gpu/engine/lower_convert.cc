// The cvt instruction.
#include <bit>

#include "gpu/engine/lowering.h"

namespace cnuas::gpu {
namespace {

// TensorFloat-32 is a float without these bits.
constexpr std::uint32_t kBelowTensorFloat = 0x1FFF;

std::uint64_t lowest(ptx::Type type) { return type.is_signed() ? ~highest(type) : 0; }

}  // namespace

std::string name_of(ptx::Type type) {
  if (is_small(type)) return type.kind == ptx::Type::Kind::kFloat ? "f16" : "bf16";
  return (type.is_float() ? "f" : type.is_signed() ? "s" : "u") + std::string(type.bits == 64 ? "64" : "32");
}

Value Lowering::narrow_small(Value value, Type from, Type type, Rounding rounding) {
  const bool is_single = from.bits == 32;
  if (is_single && rounding == Rounding::kNearest) return compute("cvt." + name_of(type) + ".f32", {value});
  return compute("cvt." + name_of(type) + ".f64",
                 {is_single ? compute("cvt.f64.f32", {value}) : value, static_cast<std::uint64_t>(rounding)});
}

// To the float whose bits are `greatest`, or its negative. A NaN stays one.
Value Lowering::limited(Value value, std::uint32_t greatest) {
  const Value beyond = compute("lt.f32", {greatest, compute("and.u32", {value, INT32_MAX})});
  return compute("select.u32",
                 {compute("or.u32", {compute("and.u32", {value, 1U << 31}), greatest}), value, beyond});
}

// `value` has been extended to 32 bits, and so is the result.
Value Lowering::convert_integer(Value value, Type from, Type to) {
  if (take("sat")) {
    if (from.is_signed() && (!to.is_signed() || to.bits < from.bits)) {
      value = on_type("max", from, {value, to.is_signed() ? ~highest(to) : 0});
    }
    if (highest(to) < highest(from)) value = on_type("min", from, {value, highest(to)});
  }
  if (to.bits == 64 && from.bits < 64) return compute("cvt.u64." + name_of(from), {value});
  if (to.bits < 64 && from.bits == 64) value = compute("cvt.u32.u64", {value});
  const bool register_is_wider =
      operand(0).kind == Operand::Kind::kRegister && source_.registers[operand(0).value].bits > to.bits;
  return register_is_wider ? extend(value, to) : value;
}

Value Lowering::convert_to_integer(Value value, Type from, Type to) {
  const auto whole = take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (!whole) throw Unsupported{"it needs .rni, .rzi, .rmi or .rpi"};
  take("sat");  // it always does
  constexpr std::string_view kWays[] = {"rni", "", "rmi", "rpi"};
  if (!kWays[*whole].empty()) value = on_type(kWays[*whole], from, {value});
  Value result = compute("cvt." + name_of(to) + "." + name_of(from), {value});
  if (to.bits >= 32) return result;
  if (to.is_signed()) return compute("min.s32", {compute("max.s32", {result, lowest(to)}), highest(to)});
  result = compute("min.u32", {result, highest(to)});
  // A double's NaN has the highest bit alone, as it has by now if that is a sign.
  return from.bits == 64
             ? compute("select.u32", {highest(to) / 2 + 1, result, compute("ne.f64", {value, value})})
             : result;
}

Value Lowering::convert_to_float(Value value, Type from, Type to, bool flushes) {
  const Rounding rounding = take_rounding();
  for (const std::string_view to_whole : {"rni", "rzi", "rmi", "rpi"}) {
    if (from.is_float() && take(to_whole)) value = on_type(to_whole, from, {value});
  }
  // On its way to a half, a value goes through a type that does not change how it will round.
  const bool fits_single = from.is_float() ? from.bits == 32 : from.bits < 32;
  const Type wide = !is_small(to) ? to : fits_single ? kF32 : kF64;
  if (is_small(to) && from.is_integer() && from.bits == 64) {
    value = on_type("stand_in", from, {value});
  } else if (name_of(wide) != name_of(from)) {
    value = rounded(rounding, [&] { return compute("cvt." + name_of(wide) + "." + name_of(from), {value}); });
  }
  if (take("sat")) value = saturated(value, wide);
  if (!is_small(to)) return flushes && to.bits == 32 ? flushed(value, to) : value;
  if (fits_single && take("relu")) value = rectified(value);
  if (fits_single && take("satfinite"))
    value = limited(value, name_of(to) == "f16" ? 0x477F'E000 : 0x7F7F'0000);
  return narrow_small(value, wide, to, rounding);
}

Value Lowering::convert_one(std::size_t index, Type from, Type to) {
  const bool flushes = (from.is_float() || to.is_float()) && take("ftz");
  Value value = read_extended(index, from);
  if (from.bits < 64 && code_.width_of(value) == Width::k64) value = compute("cvt.u32.u64", {value});
  if (is_small(from)) {
    value = compute("cvt.f32." + name_of(from), {value});
    from = kF32;
  }
  if (flushes && name_of(from) == "f32") value = flushed(value, from);
  if (to.is_float()) return convert_to_float(value, from, to, flushes);
  return from.is_float() ? convert_to_integer(value, from, to) : convert_integer(value, from, to);
}

void Lowering::convert_to_tensor_float() {
  Value value = read(1, take_type());
  const auto rounding = take_one_of({"rna", "rn", "rz"});
  if (!rounding) throw Unsupported{"it needs .rna, .rn or .rz"};
  if (take("relu")) value = rectified(value);
  if (take("satfinite")) value = limited(value, 0x7F7F'FFFF & ~kBelowTensorFloat);
  const Value odd = compute("and.u32", {compute("shr.u32", {value, std::popcount(kBelowTensorFloat)}), 1});
  const Value push =
      rounding == 2U ? 0 : compute("add.u32", {kBelowTensorFloat / 2, rounding == 0U ? 1 : odd});
  const Value number = compute("add.u32", {value, push});
  write(compute("and.u32", {compute("select.u32", {INT32_MAX, number, compute("ne.f32", {value, value})}),
                            ~kBelowTensorFloat}));
}

// To or from a pair of 8-bit floats.
void Lowering::convert_eight_bits(const std::string& format) {
  const Type other = take_type();
  const bool narrows = take("satfinite");  // which is never left out in that direction
  if (!take("rn") || (!narrows && !other.pair)) throw Unsupported{"it needs .rn, and .satfinite to 8 bits"};
  const bool rectifies = take("relu");
  const auto element = [&](unsigned index) {
    Value value = !narrows     ? compute("cvt.f32." + format, {unpack(read(1, kU32), index * 8)})
                  : other.pair ? read_float(1, other, index, false)
                               : read(2 - index, other);
    if (rectifies) value = rectified(value);
    return narrows ? compute("cvt." + format + ".f32", {value})
                   : narrow_small(value, kF32, other, Rounding::kNearest);
  };
  write(compute("mad.u32", {element(1), narrows ? 1U << 8 : 1U << 16, element(0)}));
}

// Two integers, each saturated, in the lowest bits. Above narrow ones is what fits of a third.
void Lowering::convert_and_pack() {
  const auto chosen = take_one_of({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  if (!chosen || !take("sat") || !take("s32")) throw Unsupported{"the device lacks it for this type"};
  const Type to{*chosen % 2 == 0 ? Type::Kind::kUnsigned : Type::Kind::kSigned, 2U << *chosen / 2};
  Value packed = take("b32") ? read(3, kU32) : 0;
  for (const std::size_t index : {1, 2}) {
    const Value part = compute("min.s32", {compute("max.s32", {read(index, kS32), lowest(to)}), highest(to)});
    packed = compute("mad.u32", {packed, 1U << to.bits, extend(part, {Type::Kind::kBits, to.bits})});
  }
  write(packed);
}

void Lowering::convert() {
  if (take("pack")) return convert_and_pack();
  if (take("tf32")) return convert_to_tensor_float();
  if (take("e4m3x2")) return convert_eight_bits("e4m3");
  if (take("e5m2x2")) return convert_eight_bits("e5m2");
  const Type to = take_type(), from = take_type();
  if (!to.pair) return write_widened(operand(0), convert_one(1, from, to), to);
  const std::vector<std::string_view> modifiers = modifiers_;
  const Value high = convert_one(1, from, to);
  modifiers_ = modifiers;
  write(compute("mad.u32", {high, 1 << 16, convert_one(2, from, to)}));
}

}  // namespace cnuas::gpu
