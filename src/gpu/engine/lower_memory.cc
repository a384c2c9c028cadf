// Moves, loads, stores and atomics.
#include <algorithm>
#include <bit>

#include "gpu/engine/handlers.h"
#include "gpu/engine/lowering.h"

namespace cnuas::gpu {
namespace {

using Kind = ptx::Operand::Kind;

// So much of a vector is read or written in one piece, as on real devices. NCCL's LL protocol counts on it.
constexpr unsigned kWholeBytes = 8;

Width register_width(unsigned bytes) { return bytes == 8 ? Width::k64 : Width::k32; }

}  // namespace

// Every address says which space it is in, and the host's memory is as ordered as any of these ask, so
// they change nothing. Gives whether the space is the shared one.
bool Lowering::take_memory_modifiers() {
  ignore({"global", "const", "local", "param", "weak", "release", "acq_rel", "cta", "gpu", "sys", "nc", "ca",
          "cg", "cs", "lu", "cv", "wb", "wt"});
  std::erase_if(modifiers_,
                [](std::string_view hint) { return hint.starts_with("L1::") || hint.starts_with("L2::"); });
  if (take_one_of({"volatile", "relaxed", "acquire"}) && opcode_ == "ld") {
    code_.emit({.run = handlers::poll}, Effect::kOrdered, Width::kNone, {});
  }
  return take_one_of({"shared", "shared::cta"}).has_value();
}

Lowering::Address Lowering::address(const Operand& source, bool shared) {
  if (source.kind != Kind::kAddress || source.items.size() != 1)
    throw Unsupported{"it needs an address in brackets"};
  const Value base = read(source.items[0], kU64);
  const bool is_short = shared && code_.width_of(base) == Width::k32;
  return {is_short ? compute("or.u64", {base, kSharedBase}) : base, source.offset};
}

Op Lowering::memory_op(Handler handler, std::int64_t immediate, unsigned alignment) {
  if (alignment == 0) throw Unsupported{"a predicate cannot be in memory"};
  Op op{.run = handler,
        .window = static_cast<std::uint16_t>(++linkage_.memory_ops % kWindowCount),
        .alignment_mask = static_cast<std::uint16_t>(alignment - 1)};
  op.immediate = immediate;
  return op;
}

Value Lowering::load_from(Address from, unsigned bytes, unsigned alignment) {
  const std::uint64_t argument = from.base.bits + from.offset - kParameterBase;
  if (from.base.is_constant() && argument < function_.parameter_bytes &&
      argument + bytes <= function_.parameter_bytes) {
    const Handler handler = bytes == 8 ? handlers::parameter_64 : handlers::parameter_32;
    return code_.emit(memory_op(handler, static_cast<std::int64_t>(argument), bytes), Effect::kPure,
                      register_width(bytes), {});
  }
  const Handler handler = linkage_.operations.target().loads[std::countr_zero(bytes) % 4];
  return code_.emit(memory_op(handler, from.offset, alignment), Effect::kOrdered, register_width(bytes),
                    {{from.base, Width::k64}});
}

void Lowering::store_to(Address to, Value value, unsigned bytes, unsigned alignment) {
  const Handler handler = linkage_.operations.target().stores[std::countr_zero(bytes) % 4];
  code_.emit(memory_op(handler, to.offset, alignment), Effect::kOrdered, Width::kNone,
             {{to.base, Width::k64}, {value, register_width(bytes)}});
}

std::vector<ptx::Operand> Lowering::elements(const Operand& vector) {
  const std::size_t count = take("v4") ? 4 : take("v2") ? 2 : 1;
  std::vector<Operand> items = vector.kind == Kind::kVector ? vector.items : std::vector{vector};
  if (items.size() != count) throw Unsupported{"its vector has the wrong length"};
  return items;
}

// The first element goes in the lowest bits.
Value Lowering::pack(std::span<const Operand> parts, Type part) {
  if (parts.size() == 1) return read(parts[0], part);
  if (part.bytes() == 4) return compute("join.u64", {read(parts[0], part), read(parts[1], part)});
  const Type whole{Type::Kind::kBits, part.bytes() * 8 * static_cast<unsigned>(parts.size())};
  const Type bits{Type::Kind::kBits, part.bytes() * 8};
  Value packed = extend(read(parts[0], part), bits);
  for (unsigned index = 1; index < parts.size(); ++index) {
    packed = on_bits("mad", whole,
                     {extend(read(parts[index], part), bits), std::uint64_t{1} << index * bits.bits, packed});
  }
  return packed;
}

// The bits above the element are those of the next.
Value Lowering::unpack(Value packed, unsigned first_bit) {
  if (first_bit >= 32) packed = compute("high.u64", {packed});
  return first_bit % 32 == 0 ? packed : compute("shr.u32", {packed, first_bit % 32});
}

void Lowering::move() {
  const Type type = take_type();
  const bool unpacks = operand(0).kind == Kind::kVector;
  if (!unpacks && operand(1).kind != Kind::kVector) return write(read(1, type));
  const std::vector<Operand>& parts = operand(unpacks ? 0 : 1).items;
  if (type.is_predicate() || (parts.size() != 2 && parts.size() != 4) || type.bytes() < parts.size())
    throw Unsupported{"its vector has the wrong length"};
  const Type part{Type::Kind::kBits, type.bytes() * 8 / static_cast<unsigned>(parts.size())};
  if (!unpacks) return write(pack(parts, part));
  const Value whole = read(1, type);
  std::vector<Value> pieces;
  for (unsigned index = 0; index < parts.size(); ++index) pieces.push_back(unpack(whole, index * part.bits));
  for (std::size_t index = 0; index < parts.size(); ++index) write(parts[index], pieces[index]);
}

void Lowering::load() {
  const Type type = take_type();
  const bool is_volatile = std::ranges::count(modifiers_, "volatile") != 0;
  const Address from = address(operand(1), take_memory_modifiers());
  const std::vector<Operand> targets = elements(operand(0));
  const auto bytes = static_cast<unsigned>(type.bytes() * targets.size()),
             step = std::min(bytes, kWholeBytes);
  // A GPU moves a warp's aligned 128 bytes in one piece, so NCCL's LL128 protocol takes a flag in the last
  // word to mean that the rest has come. We write that word last, and so must read it first.
  std::optional<Value> last_word;
  if (is_volatile && type.bits == 64 && bytes == 2 * kWholeBytes) {
    last_word = code_.emit(memory_op(handlers::load_backwards, from.offset + step, step), Effect::kOrdered,
                           Width::k64, {{from.base, Width::k64}});
  }
  std::vector<Value> values;
  for (unsigned done = 0; done < bytes; done += step) {
    const Value packed = done != 0 && last_word
                             ? *last_word
                             : load_from({from.base, from.offset + done}, step, done == 0 ? bytes : step);
    for (unsigned first = 0; first < step; first += type.bytes()) {
      Value value = unpack(packed, first * 8);
      if (type.bytes() <= 4 && code_.width_of(value) == Width::k64) value = compute("cvt.u32.u64", {value});
      values.push_back(type.is_signed() || step > type.bytes() ? extend(value, type) : value);
    }
  }
  for (std::size_t index = 0; index < targets.size(); ++index)
    write_widened(targets[index], values[index], type);
}

void Lowering::store() {
  if (take("const")) throw Unsupported{"constant memory cannot be written"};
  const Type type = take_type();
  const Address to = address(operand(0), take_memory_modifiers());
  const std::vector<Operand> sources = elements(operand(1));
  const auto bytes = static_cast<unsigned>(type.bytes() * sources.size()),
             step = std::min(bytes, kWholeBytes);
  for (unsigned done = 0; done < bytes; done += step) {
    const Value packed = pack(std::span(sources).subspan(done / type.bytes(), step / type.bytes()), type);
    store_to({to.base, to.offset + done}, packed, step, done == 0 ? bytes : step);
  }
}

void Lowering::atomic() {
  using namespace handlers;
  const Type type = take_type();
  take("noftz");
  const std::size_t first = opcode_ == "atom" ? 1 : 0;
  const Address target = address(operand(first), take_memory_modifiers());
  const Combine addition = !type.is_float()                  ? kAdd
                           : type.bits > 16                  ? kAddFloat
                           : type.kind == Type::Kind::kFloat ? kAddHalf
                                                             : kAddBrainFloat;
  const Combine combinations[] = {addition,
                                  type.is_signed() ? kMinSigned : kMin,
                                  type.is_signed() ? kMaxSigned : kMax,
                                  kAnd,
                                  kOr,
                                  kXor,
                                  kIncrement,
                                  kDecrement,
                                  kExchange,
                                  kCompareExchange};
  const auto chosen = take_one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  if (!chosen || type.bytes() < 2 || (type.is_float() && *chosen != 0))
    throw Unsupported{"the device lacks it for this type"};
  const Combine how = combinations[*chosen];
  code_.emit({.run = poll}, Effect::kOrdered, Width::kNone, {});
  const Width width = register_width(type.bytes());
  const Value old = code_.emit(
      memory_op(width == Width::k64 ? atomic_64 : atomic_32, how, type.bytes()), Effect::kOrdered, width,
      {{target.offset == 0 ? target.base
                           : compute("add.u64", {target.base, static_cast<std::uint64_t>(target.offset)}),
        Width::k64},
       {read(first + 1, type), width},
       {how == kCompareExchange ? read(first + 2, type) : 0, width}});
  if (first == 1) write(old);
}

void Lowering::convert_address() {
  const Type type = take_type();
  const bool from_generic = take("to");
  // A shared address may have been cut to 32 bits on the way.
  const bool restores = take_memory_modifiers() && !from_generic;
  write(restores ? compute("or.u64", {read(1, type), kSharedBase}) : read(1, type));
}

void Lowering::test_space() {
  const Value space = compute("shr.u64", {read(1, kU64), 60});
  if (take("global")) return write(compute("le.u32", {space, kGlobalBase >> 60}));
  if (take("const")) return write(0);  // constants are in global memory
  const auto other = take_one_of({"shared", "local"});
  write(compute("eq.u32", {space, (other == 0U ? kSharedBase : kLocalBase) >> 60}));
}

void Lowering::fence() {
  ignore({"sc", "acq_rel", "gl", "gpu", "sys"});
  // One thread runs a whole block.
  if (!take("cta")) code_.emit({.run = handlers::fence}, Effect::kOrdered, Width::kNone, {});
}

void Lowering::hint() {
  operand(0);
  modifiers_.clear();
  if (opcode_ == "nanosleep") code_.emit({.run = handlers::poll}, Effect::kOrdered, Width::kNone, {});
}

}  // namespace cnuas::gpu
