// Builds one function's ops from values and labels, and then gives them their order and their registers.
#pragma once

#include <initializer_list>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "gpu/engine/program.h"

namespace cnuas::gpu {

// Thrown for what the device cannot do. Whoever catches it knows the instruction and the line.
struct Unsupported {
  std::string reason;
};

// A register of the function being built, or a constant, which takes whatever width its use needs.
struct Value {
  static constexpr std::uint32_t kConstant = UINT32_MAX;

  constexpr Value() = default;
  constexpr Value(std::uint64_t constant) : bits(constant) {}

  std::uint32_t id = kConstant;
  std::uint64_t bits = 0;

  bool is_constant() const { return id == kConstant; }
};

struct Input {
  Value value;
  Width width;
};

// A function's constants, each stored once.
class ConstantPool {
 public:
  explicit ConstantPool(std::vector<Row>& rows) : rows_(rows) {}

  Place splat(std::uint64_t bits, Width width);
  Place add(const Row& row);

 private:
  std::vector<Row>& rows_;
  std::map<std::pair<std::uint64_t, Width>, Place> splats_;
};

class Assembler {
 public:
  using Label = std::uint32_t;
  enum class Effect : std::uint8_t {
    kPure,     // may be worked out ahead
    kOrdered,  // stays where it is
    kParks,    // may set lanes aside, here or at the next op, while other warps run
    kLeaves,   // never goes on to the next op
  };

  Assembler(const Operations& operations, ConstantPool& constants);

  // Begins the ops of the next instruction.
  void begin(Origin origin);
  // While this is set, even pure operations stay where they are.
  void keep_in_place(bool keep) { keep_in_place_ = keep; }

  Value new_register(Width width);
  Value fixed_register(Place place, Variance variance);
  Width width_of(Value value) const;

  // An input of 64 bits is cut, and one of 32 is padded with zeros, to suit the operation.
  Value compute(std::string_view operation, std::initializer_list<Value> inputs);
  Value emit(const Op& op, Effect effect, Width result, const std::vector<Input>& inputs);
  void assign(Value target, Value value);

  Label new_label();
  void place(Label label);
  void jump(Label target);
  void branch(Value predicate, Label taken, Label not_taken);

  // Fills in the function's ops and sizes, and gives the scratch rows that it needs.
  std::uint32_t finish(Function& function);

 private:
  struct Register {
    Width width = Width::kNone;
    bool fixed = false;
    Place place;
    Variance variance = kEveryTime;
    std::uint32_t definitions = 0;
  };
  struct Step {
    Op op;
    Effect effect = Effect::kOrdered;
    Value result;
    std::vector<Value> inputs;
    std::vector<Label> targets;
    Origin origin;
  };
  using Block = std::vector<Step>;

  Value fit(Value value, Width width);
  void end_block(Handler handler, const std::vector<Input>& inputs, std::vector<Label> targets);
  bool retarget(Value target, Value value);

  // These are in layout.cc.
  std::vector<Label> successors(Label label) const;
  std::vector<Label> depth_first_order(const std::vector<unsigned>& loop_depth) const;
  std::vector<Label> reconvergence_order() const;
  void fuse_address_arithmetic();
  void allow_any_nan();
  std::array<Label, 3> hoist(const std::vector<Label>& order);
  std::uint32_t allocate(const std::vector<Label>& order, Function& function);

  const Operations& operations_;
  ConstantPool& constants_;
  std::vector<Register> registers_;
  std::vector<Block> blocks_;  // by label; the first is the entry
  Label current_ = 0;
  std::size_t first_step_of_instruction_ = 0;
  std::uint32_t first_register_of_instruction_ = 0;
  Origin origin_;
  bool keep_in_place_ = false;
};

}  // namespace cnuas::gpu
