#include "gpu/engine/lowering.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/spelling.h"
#include "gpu/engine/handlers.h"
#include "gpu/engine/launch.h"
#include "gpu/include/cnuas/rounding.h"

namespace cnuas::gpu {
namespace {

using Kind = ptx::Operand::Kind;

// Every call's local memory starts at a multiple of this.
constexpr std::uint64_t kStackAlignment = 32;

Width width_for(ptx::Type type) {
  return type.is_predicate() ? Width::kPredicate : type.bytes() == 8 ? Width::k64 : Width::k32;
}

std::optional<Row> lane_constant(std::string_view name) {
  Row row;
  for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
    const std::uint32_t own = 1U << lane, below = own - 1;
    const std::pair<std::string_view, std::uint32_t> values[] = {{"%laneid", lane},
                                                                 {"%lanemask_eq", own},
                                                                 {"%lanemask_lt", below},
                                                                 {"%lanemask_le", below | own},
                                                                 {"%lanemask_gt", ~(below | own)},
                                                                 {"%lanemask_ge", ~below}};
    const auto* found =
        std::find_if(std::begin(values), std::end(values), [&](auto& one) { return one.first == name; });
    if (found == std::end(values)) return std::nullopt;
    row.lanes[lane] = found->second;
  }
  return row;
}

// Lines of clang's own inline wrappers tell the user nothing, so they count as the line before.
bool is_users_line(const ptx::Module& module, ptx::SourceLine source) {
  const auto file = module.files.find(source.file);
  return source.line != 0 && file != module.files.end() &&
         file->second.find("__clang_cuda") == std::string::npos;
}

}  // namespace

std::uint64_t float_bits(double number, ptx::Type type) {
  if (type.bits == 64) return std::bit_cast<std::uint64_t>(number);
  if (type.bits == 32) return std::bit_cast<std::uint32_t>(static_cast<float>(number));
  return __cnuas_narrow(number, type.kind == ptx::Type::Kind::kFloat ? 10 : 7, __cnuas_rn);
}

std::uint64_t literal_bits(const ptx::Operand& literal, ptx::Type type) {
  if (!type.is_float() || (literal.kind == Kind::kInteger && type.bits == 16)) return literal.value;
  if (literal.kind == Kind::kInteger)
    return float_bits(static_cast<double>(static_cast<std::int64_t>(literal.value)), type);
  if (type.bits == (literal.kind == Kind::kSingle ? 32 : 64)) return literal.value;
  return float_bits(literal.kind == Kind::kSingle
                        ? std::bit_cast<float>(static_cast<std::uint32_t>(literal.value))
                        : std::bit_cast<double>(literal.value),
                    type);
}

const std::map<std::string_view, Lowering::Rule>& Lowering::rules() {
  static const std::map<std::string_view, Rule> all = [] {
    std::map<std::string_view, Rule> table;
    const auto add = [&](Rule rule, std::initializer_list<std::string_view> opcodes) {
      for (const std::string_view opcode : opcodes) table[opcode] = rule;
    };
    add(&Lowering::add_or_subtract, {"add", "addc", "sub", "subc"});
    add(&Lowering::multiply, {"mul", "mad", "madc"});
    add(&Lowering::multiply_24, {"mul24", "mad24"});
    add(&Lowering::divide, {"div", "rem"});
    add(&Lowering::minimum_or_maximum, {"min", "max"});
    add(&Lowering::sign_operation, {"abs", "neg"});
    add(&Lowering::sum_of_difference, {"sad"});
    add(&Lowering::dot_product, {"dp2a", "dp4a"});
    add(&Lowering::packed_integers, {"vadd2", "vadd4", "vsub2", "vsub4", "vavrg2", "vavrg4", "vabsdiff2",
                                     "vabsdiff4", "vmin2", "vmin4", "vmax2", "vmax4", "vset2", "vset4"});
    add(&Lowering::logic, {"and", "or", "xor", "not", "cnot"});
    add(&Lowering::shift, {"shl", "shr"});
    add(&Lowering::funnel_shift, {"shf"});
    add(&Lowering::count_bits, {"popc", "clz", "brev", "bfind"});
    add(&Lowering::bit_field, {"bfe", "bfi"});
    add(&Lowering::bit_mask, {"bmsk"});
    add(&Lowering::extend_field, {"szext"});
    add(&Lowering::three_words, {"prmt", "lop3"});
    add(&Lowering::fused_multiply_add, {"fma"});
    add(&Lowering::float_function, {"rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh"});
    add(&Lowering::copy_sign, {"copysign"});
    add(&Lowering::test_float, {"testp"});
    add(&Lowering::compare, {"setp", "set"});
    add(&Lowering::select, {"selp", "slct"});
    add(&Lowering::convert, {"cvt"});
    add(&Lowering::move, {"mov"});
    add(&Lowering::load, {"ld", "ldu"});
    add(&Lowering::store, {"st"});
    add(&Lowering::atomic, {"atom", "red"});
    add(&Lowering::convert_address, {"cvta"});
    add(&Lowering::test_space, {"isspacep"});
    add(&Lowering::fence, {"membar", "fence"});
    add(&Lowering::hint, {"prefetch", "prefetchu", "nanosleep"});
    add(&Lowering::branch, {"bra"});
    add(&Lowering::call, {"call"});
    add(&Lowering::finish_thread, {"ret", "exit", "trap", "brkpt"});
    add(&Lowering::barrier, {"bar", "barrier"});
    add(&Lowering::shuffle, {"shfl"});
    add(&Lowering::vote, {"vote"});
    add(&Lowering::match, {"match"});
    add(&Lowering::reduce, {"redux"});
    add(&Lowering::active_mask, {"activemask"});
    return table;
  }();
  return all;
}

std::vector<std::string_view> supported_opcodes() {
  std::vector<std::string_view> opcodes;
  for (const auto& rule : Lowering::rules()) opcodes.push_back(rule.first);
  return opcodes;
}

Lowering::Lowering(Linkage& linkage, const ptx::Function& source, Function& function)
    : linkage_(linkage),
      source_(source),
      function_(function),
      constants_(function.constants),
      code_(linkage.operations, constants_),
      carry_(code_.new_register(Width::k32)) {
  for (const Type type : source.registers) registers_.push_back(code_.new_register(width_for(type)));
}

void Lowering::lay_out_variables() {
  std::uint64_t arguments = 0, stack = 0;
  for (const ptx::Variable& variable : source_.variables) {
    const auto allot = [&](std::uint64_t& used, std::uint64_t alignment) {
      used = round_up(used, std::max(variable.alignment, alignment)) + variable.bytes;
      return used - variable.bytes;
    };
    if (source_.is_kernel && variable_addresses_.size() < source_.parameters.size()) {
      variable_addresses_.push_back(kParameterBase + allot(arguments, 1));
    } else if (variable.space == ptx::Space::kShared) {
      variable_addresses_.push_back(linkage_.add_shared(variable));
    } else if (variable.space == ptx::Space::kLocal || variable.space == ptx::Space::kParameter) {
      variable_addresses_.push_back(kLocalBase + allot(stack, 4));
    } else {
      throw Unsupported{quote_word(variable.name) + " must be declared outside it"};
    }
    if (stack > kMaxStackBytes || arguments > kMaxParameterBytes) {
      throw Unsupported{fmt::format("it is over the limit of {} KiB of local memory or {} KiB of arguments",
                                    kMaxStackBytes >> 10, kMaxParameterBytes >> 10)};
    }
  }
  function_.parameter_bytes = static_cast<std::uint32_t>(arguments);
  function_.local_bytes = static_cast<std::uint32_t>(round_up(stack, kStackAlignment));
  const auto slot = [&](std::size_t index) {
    return Slot{static_cast<std::uint32_t>(variable_addresses_[index]),
                static_cast<std::uint32_t>(source_.variables[index].bytes)};
  };
  for (const std::size_t index : source_.parameters) function_.parameters.push_back(slot(index));
  if (source_.result && source_.is_kernel) throw Unsupported{"a kernel has no result"};
  if (source_.result) function_.result = slot(*source_.result);
}

void Lowering::run() {
  try {
    lay_out_variables();
    for (const ptx::Instruction& instruction : source_.body) {
      for (const Operand& target : instruction.operands) {
        if (target.kind == Kind::kLabel) label_at(target.value);
      }
    }
    const ptx::Instruction last{.text = "ret", .line = source_.line};
    Origin origin;
    for (std::size_t index = 0; index <= source_.body.size(); ++index) {
      instruction_ = index < source_.body.size() ? &source_.body[index] : &last;
      if (labels_.contains(index)) code_.place(label_at(index));
      origin.ptx_line = instruction_->line;
      if (is_users_line(linkage_.module, instruction_->source)) origin.source = instruction_->source;
      code_.begin(origin);
      lower(*instruction_);
    }
    instruction_ = nullptr;
    function_.scratch_rows = code_.finish(function_);
    function_.shared_slots.assign(shared_slots_.begin(), shared_slots_.end());
  } catch (const Unsupported& unsupported) {
    if (instruction_ == nullptr) {
      throw InputError("PTX line {}: cannot load {}: {}", source_.line, demangled(source_.name),
                       unsupported.reason);
    }
    const auto file = linkage_.module.files.find(instruction_->source.file);
    throw InputError("PTX line {}{}: cannot run {} in {}: {}", instruction_->line,
                     file == linkage_.module.files.end()
                         ? ""
                         : fmt::format(" ({}:{})", file->second, instruction_->source.line),
                     quote_word(instruction_->text), demangled(source_.name), unsupported.reason);
  }
}

void Lowering::lower(const ptx::Instruction& instruction) {
  const std::string_view text = instruction.text;
  opcode_ = text.substr(0, text.find('.'));
  modifiers_.clear();
  for (std::size_t start = opcode_.size() + 1; start <= text.size(); start += modifiers_.back().size() + 1) {
    modifiers_.push_back(text.substr(start, text.find('.', start) - start));
  }
  operands_used_ = 0;
  const auto rule = rules().find(opcode_);
  if (rule == rules().end()) throw Unsupported{"the device has no such instruction"};

  std::optional<Assembler::Label> after;
  if (instruction.guard && opcode_ != "bra") {
    const Assembler::Label guarded = code_.new_label();
    after = code_.new_label();
    code_.branch(read(*instruction.guard, kPredicate), guarded, *after);
    code_.place(guarded);
  }
  (this->*rule->second)();
  if (after) code_.place(*after);
  if (!modifiers_.empty()) throw Unsupported{fmt::format("the device lacks its modifier .{}", modifiers_[0])};
  if (operands_used_ < instruction.operands.size()) throw Unsupported{"it has too many operands"};
}

bool Lowering::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<std::size_t> Lowering::take_one_of(std::initializer_list<std::string_view> modifiers) {
  for (std::size_t index = 0; index < modifiers.size(); ++index) {
    if (take(modifiers.begin()[index])) return index;
  }
  return std::nullopt;
}

void Lowering::ignore(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) take(modifier);
}

ptx::Type Lowering::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = ptx::type_named(modifier)) {
      // A predicate has one bit and no bytes, which the rules of the other opcodes cannot work with.
      constexpr std::string_view kOnPredicates[] = {"mov", "and",  "or",  "xor",
                                                    "not", "vote", "bar", "barrier"};
      if (type->is_predicate() && std::ranges::count(kOnPredicates, opcode_) == 0)
        throw Unsupported{"the device lacks it for this type"};
      take(modifier);
      return *type;
    }
  }
  throw Unsupported{"it names no type that the device has"};
}

Rounding Lowering::take_rounding() {
  return static_cast<Rounding>(take_one_of({"rn", "rz", "rm", "rp"}).value_or(0));
}

const ptx::Operand& Lowering::operand(std::size_t index) {
  if (index >= instruction_->operands.size()) throw Unsupported{"it has too few operands"};
  operands_used_ = std::max(operands_used_, index + 1);
  return instruction_->operands[index];
}

Value Lowering::special_register(const std::string& name) {
  const auto row = [&](Area area, std::uint32_t index, Variance variance) {
    return code_.fixed_register({area, index * static_cast<std::uint32_t>(sizeof(Row))}, variance);
  };
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    const std::string stem = name.substr(0, name.size() - 2);
    const std::uint32_t axis = name.back() - 'x';
    if (stem == "%tid") return row(kWarpArea, kThreadIndexRow + axis, kPerWarp);
    if (stem == "%ctaid") return row(kUniformArea, kBlockIndexRow + axis, kPerBlock);
    if (stem == "%ntid") return row(kUniformArea, kBlockSizeRow + axis, kPerLaunch);
    if (stem == "%nctaid") return row(kUniformArea, kGridSizeRow + axis, kPerLaunch);
  }
  if (name == "%warpid") return row(kWarpArea, kWarpIndexRow, kPerWarp);
  if (name == "%dynamic_smem_size") return row(kUniformArea, kDynamicSharedRow, kPerLaunch);
  if (name == "%nwarpid") return kLanes;
  if (name == "%smid") return 0;
  if (name == "%nsmid") return processor_count();
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer") {
    return code_.emit({.run = handlers::clock}, Effect::kOrdered, Width::k64, {});
  }
  if (const std::optional<Row> lanes = lane_constant(name)) {
    return code_.fixed_register(constants_.add(*lanes), kPerLaunch);
  }
  throw Unsupported{quote_word(name) + " is neither declared nor a special register that the device has"};
}

Value Lowering::address_of_symbol(const Operand& symbol) {
  std::uint64_t address = 0;
  if (symbol.kind == Kind::kVariable) {
    address = variable_addresses_[symbol.value];
  } else if (const auto found = linkage_.addresses.find(symbol.name); found != linkage_.addresses.end()) {
    address = found->second;
  } else {
    throw Unsupported{quote_word(demangled(symbol.name)) +
                      " is not defined; if another source file has it, compile both with -rdc=true"};
  }
  if (is_in_space(address, kSharedBase)) {
    shared_slots_.insert(static_cast<std::uint32_t>((address - kSharedBase) / kSharedSlotBytes));
  }
  if (!is_in_space(address, kLocalBase)) return address + symbol.offset;
  Op op{.run = handlers::local_address};
  op.immediate = static_cast<std::int64_t>(address - kLocalBase + symbol.offset);
  return code_.emit(op, Effect::kPure, Width::k64, {});
}

Value Lowering::read(const Operand& source, Type type) {
  switch (source.kind) {
    case Kind::kRegister:
      return source.negated ? negation(registers_[source.value]) : registers_[source.value];
    case Kind::kInteger:
    case Kind::kSingle:
    case Kind::kDouble: return literal_bits(source, type);
    case Kind::kVariable: return address_of_symbol(source);
    case Kind::kName:
      if (source.name == "WARP_SZ") return kLanes;
      return source.name.starts_with('%') ? special_register(source.name) : address_of_symbol(source);
    default: throw Unsupported{"an operand should be a register or a number"};
  }
}

Value Lowering::extend(Value value, Type type) {
  if (!type.is_integer() || type.bits >= 32) return value;
  if (!type.is_signed()) return compute("and.u32", {value, (1U << type.bits) - 1});
  return compute("shr.s32", {compute("shl.u32", {value, 32 - type.bits}), 32 - type.bits});
}

void Lowering::write(const Operand& target, Value value) {
  if (target.kind == Kind::kName && target.name == "_") return;
  if (target.kind != Kind::kRegister) throw Unsupported{"its result should be a declared register"};
  code_.assign(registers_[target.value], value);
}

void Lowering::write_widened(const Operand& target, Value value, Type type) {
  const bool wider =
      target.kind == Kind::kRegister && source_.registers[target.value].bits == 64 && type.bits < 64;
  write(target, wider && type.is_signed() ? compute("cvt.u64.s32", {value}) : value);
}

Value Lowering::on_bits(std::string_view operation, Type type, std::initializer_list<Value> inputs) {
  return compute(std::string(operation) + (type.is_predicate() ? ".pred"
                                           : type.bytes() == 8 ? ".u64"
                                                               : ".u32"),
                 inputs);
}

Value Lowering::on_type(std::string_view operation, Type type, std::initializer_list<Value> inputs) {
  if (type.is_predicate() || (type.is_float() && type.bits < 32)) {
    throw Unsupported{"the device lacks it for this type"};
  }
  const char letter = type.is_float() ? 'f' : type.is_signed() ? 's' : 'u';
  return compute(fmt::format("{}.{}{}", operation, letter, std::max(type.bits, 32U)), inputs);
}

}  // namespace cnuas::gpu
