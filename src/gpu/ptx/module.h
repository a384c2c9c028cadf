// A PTX module as it was written: names are resolved and nothing is yet known to be runnable.
// The reference is NVIDIA's "Parallel Thread Execution ISA".
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cnuas::gpu::ptx {

struct Type {
  enum class Kind : std::uint8_t { kBits, kUnsigned, kSigned, kFloat, kBrainFloat, kPredicate };

  Kind kind = Kind::kBits;
  unsigned bits = 0;  // of one element
  bool pair = false;  // f16x2 and bf16x2

  bool is_signed() const { return kind == Kind::kSigned; }
  bool is_predicate() const { return kind == Kind::kPredicate; }
  bool is_float() const { return kind == Kind::kFloat || kind == Kind::kBrainFloat; }
  bool is_integer() const { return !is_float() && !is_predicate(); }
  unsigned bytes() const { return bits / 8 * (pair ? 2 : 1); }
};

// `name` has no dot: "u32".
std::optional<Type> type_named(std::string_view name);

enum class Space : std::uint8_t { kGlobal, kConstant, kShared, kLocal, kParameter };

struct Operand {
  enum class Kind : std::uint8_t {
    kRegister,  // `value` indexes Function::registers
    kVariable,  // `value` indexes Function::variables
    kLabel,     // `value` indexes Function::body, or is its size
    kName,      // anything that the function does not declare: a special register, a module's symbol, or "_"
    kInteger,
    kSingle,   // `value` holds the bits
    kDouble,   // likewise
    kAddress,  // [items[0] + offset]
    kVector,   // {a, b}
    kList,     // (a, b)
    kPair,     // a|b
  };

  Kind kind = Kind::kInteger;
  bool negated = false;
  std::uint64_t value = 0;
  std::int64_t offset = 0;
  std::string name;
  std::vector<Operand> items;
};

struct SourceLine {
  std::uint32_t file = 0;  // a key of Module::files
  std::uint32_t line = 0;  // 0 if unknown
};

struct Instruction {
  std::string text;  // the opcode and its modifiers: "ld.global.f32"
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  std::uint32_t line = 0;
  SourceLine source;
};

// To other source files.
enum class Visibility : std::uint8_t { kPrivate, kVisible, kWeak, kExternal };

struct Variable {
  std::string name;
  Visibility visibility = Visibility::kPrivate;
  Space space = Space::kGlobal;
  Type type;
  std::uint64_t bytes = 0;
  std::uint64_t alignment = 1;
  std::uint64_t host_address =
      0;  // of a __managed__ variable, from our own directive `.managed NAME, ADDRESS;`
  std::vector<Operand> initial;  // an element each; the rest are zero
  std::uint32_t line = 0;

  bool is_dynamic_shared() const {
    return space == Space::kShared && visibility == Visibility::kExternal && bytes == 0;
  }
};

// In a Module, a function has only its heading and its text. read_function() gives the rest.
struct Function {
  std::string name;
  Visibility visibility = Visibility::kPrivate;
  bool is_kernel = false;
  bool defined = false;
  std::uint32_t line = 0;
  std::uint64_t max_threads = 0;   // from __launch_bounds__, or 0
  std::uint32_t architecture = 0;  // from .target, as 80 for sm_80
  std::string_view text;           // from .func or .entry to the closing brace
  std::size_t unit = 0;            // indexes Module::units
  std::vector<Type> registers;
  std::vector<Variable> variables;
  std::vector<std::size_t> parameters;  // these two index `variables`
  std::optional<std::size_t> result;
  std::vector<Instruction> body;
};

// What linking has changed of one source file.
struct Unit {
  std::set<std::string> private_names;
  std::uint32_t first_file = 0;  // added to its keys of Module::files
};

struct Module {
  std::vector<Variable> variables;
  std::vector<Function> functions;
  std::map<std::uint32_t, std::string> files;
  std::vector<Unit> units{1};
};

inline constexpr std::size_t kMaxFunctionBytes = 64 << 20;
inline constexpr std::size_t kMaxModuleBytes = 1 << 30;
inline constexpr std::uint64_t kMaxVariableBytes = std::uint64_t{1} << 36;
inline constexpr int kMaxNesting = 64;

// The text may be several files, each from its `.version` on, which are linked. It may come in
// pieces, each of whole statements, and must outlive the module. Bodies are only skipped, since a large
// library has far more code than a program uses. All three throw InputError("PTX line 12: ...").
Module parse_module(std::span<const std::string_view> pieces);
inline Module parse_module(std::string_view text) { return parse_module(std::span(&text, 1)); }
Function read_function(const Module& module, const Function& heading);

}  // namespace cnuas::gpu::ptx
