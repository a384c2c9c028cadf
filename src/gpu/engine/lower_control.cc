// Branches, calls, barriers, and the instructions that a warp does together.
#include <bit>

#include "base/spelling.h"
#include "gpu/engine/handlers.h"
#include "gpu/engine/lowering.h"

namespace cnuas::gpu {
namespace {

using handlers::Meeting;
using Kind = ptx::Operand::Kind;

Op op_with(Handler handler, std::size_t immediate) {
  Op op{.run = handler};
  op.immediate = static_cast<std::int64_t>(immediate);
  return op;
}

struct Service {
  std::string_view name;
  Handler run;
  Width result;
  std::size_t arguments;
};

constexpr Service kServices[] = {{"vprintf", handlers::print, Width::k32, 2},
                                 {"__assertfail", handlers::fail_assertion, Width::kNone, 4},
                                 {"malloc", handlers::heap_allocate, Width::k64, 1},
                                 {"free", handlers::heap_free, Width::kNone, 1}};

}  // namespace

Assembler::Label Lowering::label_at(std::uint64_t index) {
  if (!labels_.contains(index)) labels_[index] = code_.new_label();
  return labels_[index];
}

void Lowering::branch() {
  take("uni");
  if (operand(0).kind != Kind::kLabel) throw Unsupported{"its label is not in this function"};
  const Assembler::Label target = label_at(operand(0).value);
  if (!instruction_->guard) return code_.jump(target);
  const Assembler::Label next = code_.new_label();
  Operand guard = *instruction_->guard;
  const bool negated = std::exchange(guard.negated, false);
  code_.branch(read(guard, kPredicate), negated ? next : target, negated ? target : next);
  code_.place(next);
}

Slot Lowering::slot_of(const Operand& parameter) {
  if (parameter.kind != Kind::kVariable || !is_in_space(variable_addresses_[parameter.value], kLocalBase)) {
    throw Unsupported{"its arguments and its result must be .param variables"};
  }
  return {static_cast<std::uint32_t>(variable_addresses_[parameter.value]),
          static_cast<std::uint32_t>(source_.variables[parameter.value].bytes)};
}

// Empty if there is no such function. Its arguments may be in registers, which is how our headers call the
// maths library.
std::optional<Value> Lowering::call_built_in(const std::string& name, const std::vector<Operand>& arguments,
                                             const Operand* result) {
  std::vector<Value> values;
  for (const Operand& argument : arguments) {
    const unsigned bytes = argument.kind == Kind::kVariable && slot_of(argument).bytes >= 8 ? 8 : 4;
    const Value value = read(argument, kU64);
    values.push_back(argument.kind == Kind::kVariable ? load_from({value}, bytes, bytes) : value);
  }
  for (const Service& service : kServices) {
    if (service.name != name || values.size() < service.arguments) continue;
    std::vector<Input> inputs(service.arguments);
    for (std::size_t index = 0; index < inputs.size(); ++index) inputs[index] = {values[index], Width::k64};
    return code_.emit(memory_op(service.run, 0, 1), Effect::kOrdered, service.result, inputs);
  }
  if (result == nullptr || values.empty()) return std::nullopt;
  const bool is_double = result->kind == Kind::kRegister ? source_.registers[result->value].bits == 64
                                                         : slot_of(*result).bytes == 8;
  // The C++ library's templates call the same functions by C's names.
  const std::string stem = is_double || !name.ends_with('f') ? name : name.substr(0, name.size() - 1);
  std::string operation = name.starts_with("__cnuas_") ? name : stem == "sqrt" ? stem : "__cnuas_" + stem;
  operation += is_double ? ".f64" : ".f32";
  if (linkage_.operations.find(operation) == nullptr) return std::nullopt;
  return values.size() == 1 ? compute(operation, {values[0]}) : compute(operation, {values[0], values[1]});
}

void Lowering::call() {
  take("uni");
  const bool has_result = operand(0).kind == Kind::kList;
  const Operand* result = has_result && !operand(0).items.empty() ? operand(0).items.data() : nullptr;
  const Operand& target = operand(has_result ? 1 : 0);
  const std::vector<Operand> arguments =
      operands_used_ < instruction_->operands.size() ? operand(operands_used_).items : std::vector<Operand>{};
  operands_used_ = instruction_->operands.size();  // what follows describes an indirect call's prototype

  if (target.kind == Kind::kName && !linkage_.addresses.contains(target.name)) {
    if (const std::optional<Value> value = call_built_in(target.name, arguments, result)) {
      if (result == nullptr) return;
      const unsigned bytes = code_.width_of(*value) == Width::k64 ? 8 : 4;
      return result->kind == Kind::kVariable ? store_to({address_of_symbol(*result)}, *value, bytes, bytes)
                                             : write(*result, *value);
    }
  }
  const Value callee = read(target, kU64);
  if (callee.is_constant() && callee.bits - kFunctionBase < linkage_.module.functions.size()) {
    function_.callees.push_back(static_cast<std::uint32_t>(callee.bits - kFunctionBase));
  } else {
    function_.calls_through_pointers = true;
  }
  CallSite site{.result = result != nullptr ? slot_of(*result) : Slot{}};
  for (const Operand& argument : arguments) site.arguments.push_back(slot_of(argument));
  function_.call_sites.push_back(std::move(site));
  code_.emit(op_with(handlers::call, function_.call_sites.size() - 1), Effect::kParks, Width::kNone,
             {{callee, Width::k64}});
}

void Lowering::finish_thread() {
  take("uni");
  const Handler handler = opcode_ == "ret" && !source_.is_kernel  ? handlers::give_back
                          : opcode_ == "ret" || opcode_ == "exit" ? handlers::exit
                                                                  : handlers::trap;
  code_.emit({.run = handler}, Effect::kLeaves, Width::kNone, {});
}

Value Lowering::active_lanes() {
  return code_.emit({.run = handlers::active_mask}, Effect::kOrdered, Width::k32, {});
}

// Without .sync, an instruction is for whichever lanes are there.
Value Lowering::meet(Meeting meeting, std::size_t mask_operand, std::vector<Input> offers) {
  offers.insert(offers.begin(), {take("sync") ? read(mask_operand, kU32) : active_lanes(), Width::k32});
  return code_.emit(op_with(handlers::meet, std::bit_cast<std::size_t>(meeting)), Effect::kParks,
                    meeting.kind == Meeting::kBarrier ? Width::kNone : Width::k32, offers);
}

void Lowering::barrier() {
  if (take("warp")) {
    meet({Meeting::kBarrier, 0}, 0, {});
    return;
  }
  ignore({"cta", "aligned", "sync"});
  const bool reduces = take("red");
  const std::size_t number = reduces ? 1 : 0;
  const bool counted = instruction_->operands.size() > (reduces ? 3 : 1);
  code_.emit(op_with(handlers::barrier, take("arrive")), Effect::kParks, Width::kNone,
             {{read(number, kU32), Width::k32},
              {counted ? read(number + 1, kU32) : 0, Width::k32},
              {reduces ? read(counted ? 3 : 2, kPredicate) : 0, Width::kPredicate}});
  if (!reduces) return;
  take_type();
  const bool all = take("and");
  const Value tally = code_.emit(op_with(handlers::barrier_tally, all), Effect::kOrdered, Width::k32, {});
  write(all                                 ? compute("eq.u32", {tally, 0})
        : take_one_of({"or", "popc"}) == 0U ? compute("ne.u32", {tally, 0})
                                            : tally);
}

void Lowering::shuffle() {
  const Type type = take_type();
  const auto mode = take_one_of({"up", "down", "bfly", "idx"});
  if (!mode) throw Unsupported{"it names no mode"};
  const Value source = code_.emit(op_with(handlers::shuffle_source, *mode), Effect::kPure, Width::k32,
                                  {{read(2, kU32), Width::k32}, {read(3, kU32), Width::k32}});
  const bool two_results = operand(0).kind == Kind::kPair;
  write(two_results ? operand(0).items[0] : operand(0),
        meet({Meeting::kShuffle, static_cast<std::uint32_t>(*mode)}, 4,
             {{read(1, type), Width::k32}, {source, Width::k32}}));
  if (two_results) write(operand(0).items[1], compute("lt.u32", {source, kLanes}));
}

void Lowering::vote() {
  take_type();
  const auto mode = take_one_of({"ballot", "any", "all", "uni"});
  if (!mode) throw Unsupported{"it names no mode"};
  const Value votes = meet({Meeting::kVote, static_cast<std::uint32_t>(*mode)}, 2,
                           {{read(1, kPredicate), Width::kPredicate}});
  write(mode == handlers::kBallot ? votes
                                  : compute(mode == handlers::kAny ? "ne.u32" : "eq.u32", {votes, 0}));
}

void Lowering::match() {
  const Type type = take_type();
  const bool needs_all = take_one_of({"any", "all"}) == 1U;
  const Value same = meet({Meeting::kMatch, needs_all}, 2, {{read(1, type), Width::k64}});
  if (operand(0).kind != Kind::kPair) return write(same);
  write(operand(0).items[1], compute("ne.u32", {same, 0}));
  write(operand(0).items[0], same);
}

void Lowering::reduce() {
  using namespace handlers;
  const Type type = take_type();
  const Combine combinations[] = {
      kAdd, type.is_signed() ? kMinSigned : kMin, type.is_signed() ? kMaxSigned : kMax, kAnd, kOr, kXor};
  const auto chosen = take_one_of({"add", "min", "max", "and", "or", "xor"});
  if (!chosen || !type.is_integer()) throw Unsupported{"the device lacks it for this type"};
  write(meet({Meeting::kReduce, combinations[*chosen]}, 2, {{read(1, type), Width::k32}}));
}

void Lowering::active_mask() {
  take_type();
  write(active_lanes());
}

}  // namespace cnuas::gpu
