// Turns one function's PTX instructions into ops. PTX has thousands of forms; the device has a few hundred
// operations on 32 and 64 bits, from which the rarer forms are composed.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <unordered_map>

#include "gpu/engine/assembler.h"
#include "gpu/engine/handlers.h"

namespace cnuas::gpu {

// The opcodes that the device knows, in alphabetical order.
std::vector<std::string_view> supported_opcodes();

class Lowering {
 public:
  Lowering(Linkage& linkage, const ptx::Function& source, Function& function);

  // Throws InputError.
  void run();

 private:
  using Operand = ptx::Operand;
  using Type = ptx::Type;
  using Effect = Assembler::Effect;
  using Rule = void (Lowering::*)();
  friend std::vector<std::string_view> supported_opcodes();

  struct Address {
    Value base;
    std::int64_t offset = 0;
  };

  static const std::map<std::string_view, Rule>& rules();
  void lay_out_variables();
  void lower(const ptx::Instruction& instruction);

  // Each rule takes the modifiers that it honours. Any that is left is refused.
  bool take(std::string_view modifier);
  std::optional<std::size_t> take_one_of(std::initializer_list<std::string_view> modifiers);
  void ignore(std::initializer_list<std::string_view> modifiers);
  Type take_type();
  Rounding take_rounding();

  const Operand& operand(std::size_t index);
  Value special_register(const std::string& name);
  Value address_of_symbol(const Operand& symbol);
  Value read(const Operand& source, Type type);
  Value read(std::size_t index, Type type) { return read(operand(index), type); }
  // With the bits above a narrow integer made right.
  Value extend(Value value, Type type);
  Value read_extended(std::size_t index, Type type) { return extend(read(index, type), type); }
  void write(const Operand& target, Value value);
  void write(Value value) { write(operand(0), value); }
  // For a register that may be wider than the type. `value` has been extended to 32 bits.
  void write_widened(const Operand& target, Value value, Type type);

  Value compute(std::string_view operation, std::initializer_list<Value> inputs) {
    return code_.compute(operation, inputs);
  }
  // These add the type to the name: the first whatever its sign, and the second with it.
  Value on_bits(std::string_view operation, Type type, std::initializer_list<Value> inputs);
  Value on_type(std::string_view operation, Type type, std::initializer_list<Value> inputs);
  Value negation(Value predicate) { return compute("xor.pred", {predicate, 1}); }

  // lower_integer.cc
  Value product(Type type, Value a, Value b);
  Value saturated_sum(std::string_view operation, Value a, Value b);
  Value add_with_carry(Type type, Value a, Value b, bool subtract);
  void add_or_subtract();
  void multiply();
  void multiply_24();
  void divide();
  void minimum_or_maximum();
  void sign_operation();
  void sum_of_difference();
  void dot_product();
  void packed_integers();
  void logic();
  void shift();
  void funnel_shift();
  void count_bits();
  void bit_field();
  void bit_mask();
  void extend_field();
  Value byte_selectors(Value given);
  void three_words();

  // lower_float.cc
  // It is given the type to work in, the inputs, and which of a pair they are.
  using FloatRule = std::function<Value(Type, const std::array<Value, 3>&, unsigned)>;
  Value flushed(Value value, Type type);
  // One of a pair, or the only one. A half comes as a float.
  Value read_float(std::size_t index, Type type, unsigned element, bool flushes);
  Value rectified(Value value);
  Value rounded(Rounding rounding, const std::function<Value()>& work);
  Value saturated(Value value, Type type);
  void on_floats(Type type, std::size_t inputs, const FloatRule& rule);
  void float_arithmetic(std::string_view operation, Type type, std::size_t inputs);
  void fused_multiply_add();
  void float_function();
  void copy_sign();
  void test_float();
  Value comparison(std::size_t relation, Type type, Value a, Value b);
  void compare();
  void select();

  // lower_convert.cc
  Value narrow_small(Value value, Type from, Type type, Rounding rounding);
  Value limited(Value value, std::uint32_t greatest);
  Value convert_integer(Value value, Type from, Type to);
  Value convert_to_integer(Value value, Type from, Type to);
  Value convert_to_float(Value value, Type from, Type to, bool flushes);
  Value convert_one(std::size_t index, Type from, Type to);
  void convert_to_tensor_float();
  void convert_eight_bits(const std::string& format);
  void convert_and_pack();
  void convert();

  // lower_memory.cc
  bool take_memory_modifiers();
  Address address(const Operand& source, bool shared);
  Op memory_op(Handler handler, std::int64_t immediate, unsigned alignment);
  Value load_from(Address from, unsigned bytes, unsigned alignment);
  void store_to(Address to, Value value, unsigned bytes, unsigned alignment);
  std::vector<Operand> elements(const Operand& vector);
  Value pack(std::span<const Operand> parts, Type part);
  Value unpack(Value packed, unsigned first_bit);
  void move();
  void load();
  void store();
  void atomic();
  void convert_address();
  void test_space();
  void fence();
  void hint();

  // lower_control.cc
  Assembler::Label label_at(std::uint64_t index);
  Slot slot_of(const Operand& parameter);
  std::optional<Value> call_built_in(const std::string& name, const std::vector<Operand>& arguments,
                                     const Operand* result);
  Value active_lanes();
  Value meet(handlers::Meeting meeting, std::size_t mask_operand, std::vector<Input> offers);
  void branch();
  void call();
  void finish_thread();
  void barrier();
  void shuffle();
  void vote();
  void match();
  void reduce();
  void active_mask();

  Linkage& linkage_;
  const ptx::Function& source_;
  Function& function_;
  ConstantPool constants_;
  Assembler code_;
  std::vector<Value> registers_;
  std::vector<std::uint64_t> variable_addresses_;  // a local one's is relative to the call's own stack
  std::map<std::uint64_t, Assembler::Label> labels_;
  std::set<std::uint32_t> shared_slots_;
  Value carry_;

  const ptx::Instruction* instruction_ = nullptr;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  std::size_t operands_used_ = 0;
};

inline constexpr ptx::Type kU32{ptx::Type::Kind::kUnsigned, 32};
inline constexpr ptx::Type kS32{ptx::Type::Kind::kSigned, 32};
inline constexpr ptx::Type kU64{ptx::Type::Kind::kUnsigned, 64};
inline constexpr ptx::Type kF32{ptx::Type::Kind::kFloat, 32};
inline constexpr ptx::Type kF64{ptx::Type::Kind::kFloat, 64};
inline constexpr ptx::Type kPredicate{ptx::Type::Kind::kPredicate, 1};

inline bool is_small(ptx::Type type) { return type.is_float() && type.bits == 16; }
inline std::uint64_t highest(ptx::Type type) {
  return ~std::uint64_t{0} >> (64 - type.bits + type.is_signed());
}
// As it stands in the name of a conversion, where a narrow integer has 32 bits.
std::string name_of(ptx::Type type);

// The bits that a literal has as a value of the type.
std::uint64_t literal_bits(const ptx::Operand& literal, ptx::Type type);
// The same, of a number.
std::uint64_t float_bits(double number, ptx::Type type);

}  // namespace cnuas::gpu
