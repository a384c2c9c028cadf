// Integer arithmetic and logic. The opcodes that floats share begin here too.
#include "gpu/engine/lowering.h"

namespace cnuas::gpu {

// The carry flag is a register that holds 0 or 1.
Value Lowering::add_with_carry(Type type, Value a, Value b, bool subtract) {
  const std::string_view operation = subtract ? "sub" : "add";
  const Value first = on_bits(operation, type, {a, b});
  const Value result = opcode_.ends_with('c') ? on_bits(operation, type, {first, carry_}) : first;
  if (take("cc")) {
    const auto wrapped = [&](Value before, Value after) {
      return subtract ? on_bits("lt", type, {before, after}) : on_bits("lt", type, {after, before});
    };
    const Value carried = compute("or.pred", {wrapped(a, first), wrapped(first, result)});
    code_.assign(carry_, compute("select.u32", {1, 0, carried}));
  }
  return result;
}

Value Lowering::saturated_sum(std::string_view operation, Value a, Value b) {
  const Value exact = on_bits(operation, kU64, {compute("cvt.u64.s32", {a}), compute("cvt.u64.s32", {b})});
  return compute("min.s64", {compute("max.s64", {exact, ~std::uint64_t{INT32_MAX}}), INT32_MAX});
}

void Lowering::add_or_subtract() {
  const Type type = take_type();
  const std::string_view operation = opcode_.substr(0, 3);
  if (type.is_float()) return float_arithmetic(operation, type, 2);
  const Value a = read(1, type), b = read(2, type);
  if (type.is_signed() && type.bits == 32 && take("sat")) return write(saturated_sum(operation, a, b));
  write(add_with_carry(type, a, b, operation == "sub"));
}

// The part of the product that the modifier asks for.
Value Lowering::product(Type type, Value a, Value b) {
  if (take("lo")) return on_bits("mul", type, {a, b});
  const bool wide = take("wide");
  if (!wide && !take("hi")) throw Unsupported{"it needs .lo, .hi or .wide"};
  if (type.bits >= 32) return on_type(wide ? "mul.wide" : "mul.hi", type, {a, b});
  const Value whole = compute("mul.u32", {extend(a, type), extend(b, type)});
  return wide ? whole : compute("shr.u32", {whole, type.bits});
}

void Lowering::multiply() {
  const Type type = take_type();
  const bool adds = opcode_ != "mul";
  if (type.is_float()) return float_arithmetic(adds ? "fma" : "mul", type, adds ? 3 : 2);
  const Value a = read(1, type), b = read(2, type);
  if (opcode_ == "mad" && modifiers_.size() == 1 && take("lo"))
    return write(on_bits("mad", type, {a, b, read(3, type)}));
  const Value part = product(type, a, b);
  if (adds && type.is_signed() && type.bits == 32 && take("sat"))
    return write(saturated_sum("add", part, read(3, type)));
  const Type sum = code_.width_of(part) == Width::k64 ? kU64 : kU32;
  write(adds ? add_with_carry(sum, part, read(3, sum), false) : part);
}

void Lowering::multiply_24() {
  const Type type{take_type().kind, 24};
  Value part = on_type("mul.wide", type, {read_extended(1, type), read_extended(2, type)});
  if (!take("lo") && take("hi")) part = compute("shr.u64", {part, 16});
  if (opcode_ == "mul24") return write(part);
  write(type.is_signed() && take("sat") ? saturated_sum("add", part, read(3, type))
                                        : compute("add.u32", {part, read(3, type)}));
}

void Lowering::divide() {
  const Type type = take_type();
  if (type.is_float() && opcode_ == "div")
    return float_arithmetic(take("approx") ? "div.approx" : "div", type, 2);
  const Value a = read_extended(1, type), b = read_extended(2, type);
  const Value quotient = on_type("div", type, {a, b});
  write(opcode_ == "div" ? quotient : on_bits("sub", type, {a, on_bits("mul", type, {quotient, b})}));
}

void Lowering::minimum_or_maximum() {
  const Type type = take_type();
  if (!type.is_float())
    return write(on_type(opcode_, type, {read_extended(1, type), read_extended(2, type)}));
  const bool nan_wins = take("NaN"), by_magnitude = type.bits < 64 && take("xorsign") && take("abs");
  on_floats(type, 2, [&](Type wide, const std::array<Value, 3>& in, unsigned element) {
    const auto input = [&](Value value) {
      return by_magnitude ? compute("and.u32", {value, INT32_MAX}) : value;
    };
    Value chosen = on_type(opcode_, wide, {input(in[0]), input(in[1])});
    if (by_magnitude) {
      const Value signs = compute("xor.u32", {read(1, type), read(2, type)});
      const Value sign = compute("shl.u32", {compute("shr.u32", {signs, type.bits * (element + 1) - 1}), 31});
      chosen = compute("select.u32",
                       {compute("or.u32", {chosen, sign}), chosen, compute("eq.f32", {chosen, chosen})});
    }
    if (!nan_wins) return chosen;
    const Value numbers =
        compute("and.pred", {on_type("eq", wide, {in[0], in[0]}), on_type("eq", wide, {in[1], in[1]})});
    return on_bits("select", wide, {chosen, ~std::uint64_t{0} >> (65 - wide.bits), numbers});
  });
}

void Lowering::sign_operation() {
  const Type type = take_type();
  if (type.is_float()) {
    // A NaN keeps its other bits, since LLVM makes these instructions of integer operations on a float's
    // sign.
    const std::uint64_t signs = type.pair ? 0x8000'8000 : std::uint64_t{1} << (type.bits - 1);
    Value value = read(1, type);
    if (take("ftz")) {
      const Value low = flushed(value, type);
      value = type.pair ? compute("mad.u32", {flushed(unpack(value, 16), type), 1 << 16,
                                              compute("and.u32", {low, 0xFFFF})})
                        : low;
    }
    return write(opcode_ == "neg" ? on_bits("xor", type, {value, signs})
                                  : on_bits("and", type, {value, ~signs}));
  }
  const Value value = read_extended(1, type);
  const Value negative = on_bits("sub", type, {0, value});
  write(opcode_ == "neg" ? negative : on_type("max", type, {value, negative}));
}

void Lowering::sum_of_difference() {
  const Type type = take_type();
  const Value a = read_extended(1, type), b = read_extended(2, type);
  const Value difference = on_bits("sub", type, {on_type("max", type, {a, b}), on_type("min", type, {a, b})});
  write(on_bits("add", type, {difference, read(3, type)}));
}

void Lowering::dot_product() {
  const Type left = take_type(), right = take_type();
  const Value a = read(1, kU32), b = read(2, kU32);
  Value sum = read(3, kU32);
  const unsigned bits = opcode_ == "dp4a" ? 8 : 16, first_byte = take_one_of({"lo", "hi"}) == 1U ? 2 : 0;
  for (unsigned index = 0; index < 32 / bits; ++index) {
    sum = compute("mad.u32", {extend(unpack(a, index * bits), {left.kind, bits}),
                              extend(unpack(b, (first_byte + index) * 8), {right.kind, 8}), sum});
  }
  write(sum);
}

// The "video" instructions, on two halves or four bytes at once.
void Lowering::packed_integers() {
  const unsigned bits = opcode_.ends_with('2') ? 16 : 8;
  const std::string_view operation = opcode_.substr(1, opcode_.size() - 2);
  const Type result{operation == "set" ? Type::Kind::kUnsigned : take_type().kind, bits};
  const Type left{take_type().kind, bits}, right{take_type().kind, bits};
  const auto relation = operation == "set" ? take_one_of({"eq", "ne", "lt", "le", "gt", "ge"}) : 0;
  if (!relation) throw Unsupported{"it names no comparison"};
  const bool sums = take("add"), saturates = take("sat");
  const std::uint32_t most = (1U << (bits - result.is_signed())) - 1;
  const Value first = read(1, kU32), second = read(2, kU32), addend = read(3, kU32);
  const auto combine = [&](Value a, Value b) {
    if (operation == "set") return compute("select.u32", {1, 0, comparison(*relation, kS32, a, b)});
    if (operation == "min" || operation == "max") return on_type(operation, kS32, {a, b});
    if (operation == "add" || operation == "sub") return on_bits(operation, kS32, {a, b});
    if (operation == "absdiff")
      return compute("sub.u32", {compute("max.s32", {a, b}), compute("min.s32", {a, b})});
    const Value sum = compute("add.u32", {a, b});  // an average rounds away from zero
    return compute(
        "shr.s32",
        {compute("add.u32", {sum, compute("select.u32", {1, 0, compute("le.s32", {0, sum})})}), 1});
  };
  Value whole = sums ? addend : 0;
  for (unsigned shift = 0; shift < 32; shift += bits) {
    Value part = combine(extend(compute("shr.u32", {first, shift}), left),
                         extend(compute("shr.u32", {second, shift}), right));
    if (saturates)
      part = compute("min.s32", {compute("max.s32", {part, result.is_signed() ? ~most : 0}), most});
    if (!sums) part = compute("shl.u32", {compute("and.u32", {part, (1U << bits) - 1}), shift});
    whole = compute("add.u32", {whole, part});
  }
  write(whole);
}

void Lowering::logic() {
  const Type type = take_type();
  if (opcode_ == "cnot")
    return write(on_bits("select", type, {1, 0, on_bits("eq", type, {read_extended(1, type), 0})}));
  if (opcode_ == "not") return write(on_bits("xor", type, {read(1, type), ~std::uint64_t{0}}));
  write(on_bits(opcode_, type, {read(1, type), read(2, type)}));
}

void Lowering::shift() {
  const Type type = take_type();
  write(opcode_ == "shl" ? on_bits("shl", type, {read(1, type), read(2, kU32)})
                         : on_type("shr", type, {read_extended(1, type), read(2, kU32)}));
}

void Lowering::funnel_shift() {
  const Type type = take_type();
  const bool left = take_one_of({"l", "r"}) == 0U;
  const Value count = take_one_of({"clamp", "wrap"}) == 0U ? compute("min.u32", {read(3, kU32), 32})
                                                           : compute("and.u32", {read(3, kU32), 31});
  const Value rest = compute("sub.u32", {32, count});
  write(compute("or.u32", {compute("shr.u32", {read(1, type), left ? rest : count}),
                           compute("shl.u32", {read(2, type), left ? count : rest})}));
}

void Lowering::count_bits() {
  const Type type = take_type();
  Value value = read(1, type);
  if (opcode_ != "bfind") return write(on_bits(opcode_, type, {value}));
  if (type.is_signed()) value = on_bits("xor", type, {value, on_type("shr", type, {value, type.bits})});
  const Value zeros = on_bits("clz", type, {value});
  write(take("shiftamt") ? compute("select.u32", {UINT32_MAX, zeros, compute("eq.u32", {zeros, type.bits})})
                         : compute("sub.u32", {type.bits - 1, zeros}));
}

void Lowering::bit_field() {
  const Type type = take_type();
  write(opcode_ == "bfe"
            ? on_type("bfe", type, {read(1, type), read(2, kU32), read(3, kU32)})
            : on_bits("bfi", type, {read(1, type), read(2, type), read(3, kU32), read(4, kU32)}));
}

void Lowering::bit_mask() {
  take_type();
  const Value kept = take_one_of({"clamp", "wrap"}) == 0U ? UINT32_MAX : 31;
  const Value ones =
      compute("sub.u32", {compute("shl.u32", {1, compute("and.u32", {read(2, kU32), kept})}), 1});
  write(compute("shl.u32", {ones, compute("and.u32", {read(1, kU32), kept})}));
}

void Lowering::extend_field() {
  const Type type = take_type();
  const Value length = take_one_of({"clamp", "wrap"}) == 0U ? compute("min.u32", {read(2, kU32), 32})
                                                            : compute("and.u32", {read(2, kU32), 31});
  write(on_type("bfe", type, {read(1, type), 0, length}));
}

// In a named mode of prmt, two bits choose one of four sets of selectors.
Value Lowering::byte_selectors(Value given) {
  constexpr std::uint64_t kSets[] = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
                                     0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  const auto mode = take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  return mode ? compute("shr.u64", {kSets[*mode], compute("mul.u32", {compute("and.u32", {given, 3}), 16})})
              : given;
}

void Lowering::three_words() {
  const Type type = take_type();
  const Value a = read(1, type), b = read(2, type), c = read(3, type);
  write(opcode_ == "prmt" ? on_bits("prmt", type, {a, b, byte_selectors(c)})
                          : on_bits("lop3", type, {a, b, c, read(4, kU32)}));
}

}  // namespace cnuas::gpu
