// Floating-point arithmetic, and the comparisons of every type. Halves are worked on as floats, which have
// more than twice their digits, so that a sum or a product rounds as if once.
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

}  // namespace

Value Lowering::flushed(Value value, Type type) {
  const std::uint64_t exponent = float_bits(INFINITY, type), sign = std::uint64_t{1} << (type.bits - 1);
  return on_bits("ftz", type, {value, exponent, sign});
}

Value Lowering::read_float(std::size_t index, Type type, unsigned element, bool flushes) {
  Value value = read(index, type);
  if (element != 0) value = compute("shr.u32", {value, 16});
  if (flushes) value = flushed(value, type);
  return is_small(type) ? compute("cvt.f32." + name_of(type), {value}) : value;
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

// A NaN stays one.
Value Lowering::rectified(Value value) {
  return compute("select.u32", {0, value, compute("le.f32", {value, 0})});
}

void Lowering::on_floats(Type type, std::size_t inputs, const FloatRule& rule) {
  if (!type.is_float()) throw Unsupported{"the device lacks it for this type"};
  ignore({"approx", "full"});
  const Rounding rounding = take_rounding();
  const bool flushes = take("ftz"), saturates = take("sat"), rectifies = is_small(type) && take("relu");
  const Type wide = is_small(type) ? kF32 : type;
  const auto element = [&](unsigned index) {
    std::array<Value, 3> values;
    for (std::size_t input = 0; input < inputs; ++input)
      values[input] = read_float(input + 1, type, index, flushes);
    Value result = rounded(rounding, [&] { return rule(wide, values, index); });
    if (saturates) result = saturated(result, wide);
    if (rectifies) result = rectified(result);
    if (is_small(type)) result = narrow_small(result, wide, type, rounding);
    return flushes ? flushed(result, type) : result;
  };
  write(type.pair ? compute("mad.u32", {element(1), 1 << 16, element(0)}) : element(0));
}

void Lowering::float_arithmetic(std::string_view operation, Type type, std::size_t inputs) {
  // All of a program that is built for fast maths flushes, so the commonest operations do that themselves.
  const std::string flushing = std::string(operation) + ".ftz";
  if (type.bits == 32 && linkage_.operations.find(flushing + ".f32") != nullptr && take("ftz"))
    operation = flushing;
  on_floats(type, inputs, [&](Type wide, const std::array<Value, 3>& in, unsigned) {
    return inputs == 3 ? on_type(is_small(type) ? "fma_to_odd" : operation, wide, {in[0], in[1], in[2]})
                       : on_type(operation, wide, {in[0], in[1]});
  });
}

void Lowering::fused_multiply_add() { float_arithmetic("fma", take_type(), 3); }

void Lowering::float_function() {
  on_floats(take_type(), 1, [&](Type wide, const std::array<Value, 3>& in, unsigned) {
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
  const bool flushes = type.is_float() && take("ftz");
  const auto compare_element = [&](unsigned element) {
    const auto input = [&](std::size_t index) {
      return type.is_float() ? read_float(index, type, element, flushes) : read_extended(index, type);
    };
    return comparison(*relation, is_small(type) ? kF32 : type, input(1), input(2));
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
  Value choice = tested.is_float() ? read_float(3, tested, 0, take("ftz")) : read(3, tested);
  if (opcode_ == "slct") choice = on_type("le", tested, {0, choice});
  write(on_bits("select", type, {read(1, type), read(2, type), choice}));
}

}  // namespace cnuas::gpu
