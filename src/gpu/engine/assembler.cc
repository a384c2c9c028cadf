#include "gpu/engine/assembler.h"

#include <algorithm>
#include <cstring>

#include "gpu/engine/handlers.h"

namespace cnuas::gpu {
namespace {

// An unoptimised build calls each op from the one before, so a run of them must not outgrow the stack.
constexpr std::size_t kLongestBlock = 256;

}  // namespace

Place ConstantPool::add(const Row& row) {
  rows_.push_back(row);
  return {kConstantArea, static_cast<std::uint32_t>((rows_.size() - 1) * sizeof(Row))};
}

Place ConstantPool::splat(std::uint64_t bits, Width width) {
  if (width == Width::kPredicate) return splat(bits != 0 ? kAllLanes : 0, Width::k32);
  if (width == Width::k32) bits = bits << 32 | (bits & UINT32_MAX);
  const auto [found, is_new] = splats_.try_emplace({bits, width});
  if (is_new) {
    Row row;
    for (unsigned lane = 0; lane < kLanes; lane += 2) std::memcpy(&row.lanes[lane], &bits, sizeof bits);
    found->second = add(row);
    if (width == Width::k64) add(row);
  }
  return found->second;
}

Assembler::Assembler(const Operations& operations, ConstantPool& constants)
    : operations_(operations), constants_(constants), blocks_(1) {}

void Assembler::begin(Origin origin) {
  if (blocks_[current_].size() > kLongestBlock) place(new_label());
  origin_ = origin;
  first_step_of_instruction_ = blocks_[current_].size();
  first_register_of_instruction_ = static_cast<std::uint32_t>(registers_.size());
}

Value Assembler::new_register(Width width) {
  Value value;
  value.id = static_cast<std::uint32_t>(registers_.size());
  registers_.push_back({.width = width});
  return value;
}

Value Assembler::fixed_register(Place place, Variance variance) {
  const Value value = new_register(Width::k32);
  registers_.back() = {.width = Width::k32, .fixed = true, .place = place, .variance = variance};
  return value;
}

Width Assembler::width_of(Value value) const {
  return value.is_constant() ? Width::kNone : registers_[value.id].width;
}

Value Assembler::fit(Value value, Width width) {
  if (value.is_constant()) {
    const Value fitted = fixed_register(constants_.splat(value.bits, width), kPerLaunch);
    registers_.back().width = width;
    return fitted;
  }
  if (width_of(value) == width) return value;
  if (width == Width::kPredicate || width_of(value) == Width::kPredicate) {
    throw Unsupported{"it mixes a predicate with a number"};
  }
  return compute(width == Width::k64 ? "cvt.u64.u32" : "cvt.u32.u64", {value});
}

Value Assembler::compute(std::string_view name, std::initializer_list<Value> values) {
  const Operation* operation = operations_.find(name);
  if (operation == nullptr) throw Unsupported{"the device lacks it for this type"};
  std::vector<Input> inputs;
  for (const Width width : operation->inputs) {
    if ((width != Width::kNone) != (inputs.size() < values.size())) {
      throw Unsupported{"it has the wrong number of operands"};
    }
    if (width != Width::kNone) inputs.push_back({values.begin()[inputs.size()], width});
  }
  return emit({.run = operation->run}, Effect::kPure, operation->result, inputs);
}

Value Assembler::emit(const Op& op, Effect effect, Width result, const std::vector<Input>& inputs) {
  Step step{.op = op,
            .effect = effect == Effect::kPure && keep_in_place_ ? Effect::kOrdered : effect,
            .origin = origin_};
  for (const Input& input : inputs) step.inputs.push_back(fit(input.value, input.width));
  if (result != Width::kNone) step.result = new_register(result);
  const Value value = step.result;
  blocks_[current_].push_back(std::move(step));
  if (effect == Effect::kLeaves) {
    current_ = new_label();
    first_step_of_instruction_ = 0;
  }
  return value;
}

// Lets the op that made `value` write the target itself, if nothing since then has used either.
bool Assembler::retarget(Value target, Value value) {
  if (value.id < first_register_of_instruction_) return false;
  Block& block = blocks_[current_];
  const auto is_either = [&](Value used) { return used.id == target.id || used.id == value.id; };
  for (std::size_t index = block.size(); index-- > first_step_of_instruction_;) {
    Step& step = block[index];
    if (step.result.id == value.id) {
      step.result = target;
      return true;
    }
    if (std::any_of(step.inputs.begin(), step.inputs.end(), is_either)) return false;
  }
  return false;
}

void Assembler::assign(Value target, Value value) {
  const Width width = width_of(target);
  value = fit(value, width);
  if (retarget(target, value)) return;
  if (width == Width::kPredicate) {
    compute("or.pred", {value, value});
  } else {
    compute(width == Width::k64 ? "copy.u64" : "copy.u32", {value});
  }
  blocks_[current_].back().result = target;
}

Assembler::Label Assembler::new_label() {
  blocks_.emplace_back();
  return static_cast<Label>(blocks_.size() - 1);
}

void Assembler::end_block(Handler handler, const std::vector<Input>& inputs, std::vector<Label> targets) {
  const Label ending = current_;
  emit({.run = handler}, Effect::kLeaves, Width::kNone, inputs);
  blocks_[ending].back().targets = std::move(targets);
}

void Assembler::place(Label label) {
  jump(label);
  current_ = label;
}

void Assembler::jump(Label target) { end_block(handlers::jump, {}, {target}); }

void Assembler::branch(Value predicate, Label taken, Label not_taken) {
  end_block(handlers::branch, {{predicate, Width::kPredicate}}, {taken, not_taken});
}

}  // namespace cnuas::gpu
