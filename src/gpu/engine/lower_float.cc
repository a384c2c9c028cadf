// Floating-point arithmetic, and the comparisons and conversions of every type. Halves are worked on as
// doubles, which hold their sums and products exactly.
#include <cmath>
#include <limits>

#include "gpu/engine/handlers.h"
#include "gpu/engine/lowering.h"

namespace cnuas::gpu {
namespace {

// In the order in which compare() lists their names.
enum Relation : std::size_t {
  kEq,
  kNe,
  kLt,
  kLe,
  kGt,
  kGe,
  kLo,
  kLs,
  kHi,
  kHs,
  kEqu,
  kNeu,
  kLtu,
  kLeu,
  kGtu,
  kGeu,
  kNum,
  kNan
};

bool is_small(ptx::Type type) { return type.is_float() && type.bits == 16; }
std::string small_name(ptx::Type type) { return type.kind == ptx::Type::Kind::kFloat ? "f16" : "bf16"; }
std::string name_of(ptx::Type type) {
  return (type.is_float() ? "f" : type.is_signed() ? "s" : "u") + std::string(type.bits == 64 ? "64" : "32");
}

std::uint64_t highest(ptx::Type type) { return ~std::uint64_t{0} >> (64 - type.bits + type.is_signed()); }

}  // namespace

Value Lowering::widen_small(Value value, Type type, unsigned element) {
  return compute("cvt.f64." + small_name(type), {element == 0 ? value : compute("shr.u32", {value, 16})});
}

Value Lowering::narrow_small(Value value, Type type, Rounding rounding) {
  return compute("cvt." + small_name(type) + ".f64", {value, static_cast<std::uint64_t>(rounding)});
}

// Directed rounding is the processor's own, switched on around the work.
Value Lowering::rounded(Rounding rounding, const std::function<Value()>& work) {
  if (rounding == Rounding::kNearest) return work();
  const auto set = [&](Rounding mode) {
    Op op{.run = handlers::set_rounding};
    op.immediate = static_cast<std::int64_t>(mode);
    code_.emit(op, Effect::kOrdered, Width::kNone, {});
    code_.keep_in_place(mode != Rounding::kNearest);
  };
  set(rounding);
  const Value result = work();
  set(Rounding::kNearest);
  return result;
}

Value Lowering::saturated(Value value, Type type) {
  return on_type("min", type, {on_type("max", type, {value, 0}), float_bits(1, type)});
}

void Lowering::on_floats(Type type, std::size_t inputs, const FloatRule& rule) {
  if (!type.is_float()) throw Unsupported{"the device lacks it for this type"};
  ignore({"approx", "full"});
  const Rounding rounding = take_rounding();
  const bool flushes = take("ftz") && type.bits == 32, saturates = take("sat"), rectifies = take("relu");
  const Type wide = is_small(type) ? kF64 : type;
  const auto element = [&](unsigned index) {
    std::array<Value, 3> values;
    for (std::size_t input = 0; input < inputs; ++input) {
      const Value value = read(input + 1, type);
      values[input] = is_small(type) ? widen_small(value, type, index)
                      : flushes      ? compute("ftz.f32", {value})
                                     : value;
    }
    Value result = rounded(rounding, [&] { return rule(wide, values); });
    if (saturates) result = saturated(result, wide);
    if (rectifies) result = on_bits("select", wide, {0, result, on_type("lt", wide, {result, 0})});
    return is_small(type) ? narrow_small(result, type, rounding)
           : flushes      ? compute("ftz.f32", {result})
                          : result;
  };
  write(type.pair ? compute("mad.u32", {element(1), 1 << 16, element(0)}) : element(0));
}

void Lowering::float_arithmetic(std::string_view operation, Type type, std::size_t inputs) {
  on_floats(type, inputs, [&](Type wide, const std::array<Value, 3>& in) {
    return inputs == 3 ? on_type(operation, wide, {in[0], in[1], in[2]})
                       : on_type(operation, wide, {in[0], in[1]});
  });
}

void Lowering::fused_multiply_add() { float_arithmetic("fma", take_type(), 3); }

void Lowering::float_function() {
  on_floats(take_type(), 1, [&](Type wide, const std::array<Value, 3>& in) {
    if (opcode_ == "sqrt") return on_type("sqrt", wide, {in[0]});
    if (opcode_ == "rcp") return on_type("div", wide, {float_bits(1, wide), in[0]});
    if (opcode_ == "rsqrt")
      return on_type("div", wide, {float_bits(1, wide), on_type("sqrt", wide, {in[0]})});
    const std::string_view function = opcode_ == "lg2" ? "log2" : opcode_ == "ex2" ? "exp2" : opcode_;
    return on_type("__cnuas_" + std::string(function), wide, {in[0]});
  });
}

void Lowering::copy_sign() {
  const Type type = take_type();
  const std::uint64_t sign = std::uint64_t{1} << (type.bits - 1);
  write(on_bits("or", type,
                {on_bits("and", type, {read(1, type), sign}), on_bits("and", type, {read(2, type), ~sign})}));
}

void Lowering::test_float() {
  const Type type = take_type();
  const std::uint64_t infinity = float_bits(INFINITY, type), last = highest({Type::Kind::kSigned, type.bits});
  const std::uint64_t least_normal = infinity & -infinity;
  // Each class is a range of magnitudes. PTX counts zero as normal.
  const std::pair<std::uint64_t, std::uint64_t> ranges[] = {
      {0, infinity - 1},    {infinity, infinity},  {0, infinity},
      {infinity + 1, last}, {1, least_normal - 1}, {least_normal, infinity - 1}};
  const auto wanted = take_one_of({"finite", "infinite", "number", "notanumber", "subnormal", "normal"});
  if (!wanted) throw Unsupported{"it names no test"};
  const Value magnitude = on_bits("and", type, {read(1, type), last});
  const auto [low, high] = ranges[*wanted];
  const Value inside = on_bits("le", type, {on_bits("sub", type, {magnitude, low}), high - low});
  write(low == least_normal ? compute("or.pred", {inside, on_bits("eq", type, {magnitude, 0})}) : inside);
}

Value Lowering::comparison(std::size_t relation, Type type, Value a, Value b) {
  const auto holds = [&](std::size_t other) { return comparison(other, type, a, b); };
  switch (relation) {
    case kEq: return type.is_float() ? on_type("eq", type, {a, b}) : on_bits("eq", type, {a, b});
    case kNe:
      return type.is_float() ? compute("or.pred", {holds(kLt), holds(kGt)}) : on_bits("ne", type, {a, b});
    case kLt: return on_type("lt", type, {a, b});
    case kLe: return on_type("le", type, {a, b});
    case kGt: return on_type("lt", type, {b, a});
    case kGe: return on_type("le", type, {b, a});
    case kEqu: return negation(holds(kNe));
    case kNeu: return on_type("ne", type, {a, b});
    case kLtu: return negation(holds(kGe));
    case kLeu: return negation(holds(kGt));
    case kGtu: return negation(holds(kLe));
    case kGeu: return negation(holds(kLt));
    case kNum: return negation(holds(kNan));
    case kNan: return compute("or.pred", {on_type("ne", type, {a, a}), on_type("ne", type, {b, b})});
    default: return comparison(relation - kLo + kLt, {Type::Kind::kUnsigned, type.bits}, a, b);
  }
}

void Lowering::compare() {
  const std::optional<Type> result_type = opcode_ == "set" ? std::optional(take_type()) : std::nullopt;
  const Type type = take_type();
  const auto relation = take_one_of({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu",
                                     "ltu", "leu", "gtu", "geu", "num", "nan"});
  if (!relation) throw Unsupported{"it names no comparison"};
  const bool flushes = take("ftz") && type.bits == 32;
  const auto compare_element = [&](unsigned element) {
    const auto input = [&](std::size_t index) {
      const Value value = read_extended(index, type);
      return is_small(type) ? widen_small(value, type, element)
             : flushes      ? compute("ftz.f32", {value})
                            : value;
    };
    return comparison(*relation, is_small(type) ? kF64 : type, input(1), input(2));
  };
  const bool two_results = operand(0).kind == Operand::Kind::kPair;
  std::vector<Value> truths{compare_element(0)};
  if (type.pair || two_results) truths.push_back(type.pair ? compare_element(1) : negation(truths[0]));
  for (const std::string_view logic : {"and", "or", "xor"}) {
    if (!take(logic)) continue;
    for (Value& truth : truths) truth = on_bits(logic, kPredicate, {truth, read(3, kPredicate)});
  }
  if (result_type) {
    const std::uint64_t yes = result_type->is_float() ? float_bits(1, *result_type)
                              : type.pair             ? 0xFFFF
                                                      : UINT32_MAX;
    const Value low = compute("select.u32", {yes, 0, truths[0]});
    return write(type.pair ? compute("or.u32", {low, compute("select.u32", {yes << 16, 0, truths[1]})})
                           : low);
  }
  write(two_results ? operand(0).items[0] : operand(0), truths[0]);
  if (two_results) write(operand(0).items[1], truths[1]);
}

void Lowering::select() {
  const Type type = take_type();
  const Type tested = opcode_ == "slct" ? take_type() : kPredicate;
  const Value choice = opcode_ == "slct" ? on_type("le", tested, {0, read(3, tested)}) : read(3, tested);
  write(on_bits("select", type, {read(1, type), read(2, type), choice}));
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

// For when either type is a float.
Value Lowering::convert_float(Value value, Type from, Type to) {
  const Rounding rounding = take_rounding();
  const bool flushes = take("ftz"), saturates = take("sat");
  if (is_small(from)) {
    value = widen_small(value, from, 0);
    from = kF64;
  }
  if (flushes && from.is_float() && from.bits == 32) value = compute("ftz.f32", {value});
  for (const std::string_view to_whole : {"rni", "rzi", "rmi", "rpi"}) {
    if (take(to_whole) && (to.is_float() || to_whole != "rzi")) value = on_type(to_whole, from, {value});
  }
  const Type wide = is_small(to) ? kF64 : to;
  if (name_of(wide) != name_of(from)) {
    value = rounded(rounding, [&] { return compute("cvt." + name_of(wide) + "." + name_of(from), {value}); });
  }
  if (!to.is_float()) {
    if (to.bits >= 32) return value;
    return on_type("min", to,
                   {to.is_signed() ? compute("max.s32", {value, ~highest(to)}) : value, highest(to)});
  }
  if (saturates) value = saturated(value, wide);
  return is_small(to)               ? narrow_small(value, to, rounding)
         : flushes && to.bits == 32 ? compute("ftz.f32", {value})
                                    : value;
}

void Lowering::convert() {
  const Type to = take_type(), from = take_type();
  if (to.pair) {
    const std::vector<std::string_view> modifiers = modifiers_;
    const Value high = convert_float(read(1, from), from, to);
    modifiers_ = modifiers;
    return write(compute("mad.u32", {high, 1 << 16, convert_float(read(2, from), from, to)}));
  }
  Value value = read_extended(1, from);
  if (from.bits < 64 && code_.width_of(value) == Width::k64) value = compute("cvt.u32.u64", {value});
  write_widened(
      operand(0),
      to.is_float() || from.is_float() ? convert_float(value, from, to) : convert_integer(value, from, to),
      to);
}

}  // namespace cnuas::gpu
