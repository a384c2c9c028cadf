#include <algorithm>
#include <bit>
#include <charconv>
#include <unordered_map>

#include "base/error.h"
#include "base/spelling.h"
#include "gpu/ptx/link.h"
#include "gpu/ptx/tokens.h"

namespace cnuas::gpu::ptx {
namespace {

using Kind = Operand::Kind;

std::optional<Space> space_named(std::string_view word) {
  if (word == ".global") return Space::kGlobal;
  if (word == ".const") return Space::kConstant;
  if (word == ".shared") return Space::kShared;
  if (word == ".local") return Space::kLocal;
  if (word == ".param") return Space::kParameter;
  return std::nullopt;
}

// What one pair of braces declares.
struct Scope {
  struct Meaning {
    Kind kind;
    std::uint64_t index;
  };
  // "%r<100>". Its registers are made only as they are used.
  struct Family {
    Type type;
    std::uint64_t count = 0;
  };

  std::optional<std::size_t> outer;
  std::unordered_map<std::string, Meaning> names;
  std::unordered_map<std::string, Family> families;
};

class Parser {
 public:
  Module parse(std::span<const std::string_view> pieces) && {
    for (const std::string_view piece : pieces) {
      for (tokens_ = Tokens(piece); !tokens_.peek().empty();) parse_top_statement();
    }
    units_.push_back(std::move(module_));
    return link(std::move(units_));
  }

  Function parse_whole(const Function& heading) && {
    tokens_ = Tokens(heading.text, heading.line);
    parse_heading(heading.visibility);
    tokens_.expect("{");
    parse_block(0);
    for (std::size_t index = 0; index < function_.body.size(); ++index) {
      Instruction& instruction = function_.body[index];
      if (instruction.guard) resolve(*instruction.guard, scope_of_instruction_[index]);
      for (Operand& operand : instruction.operands) resolve(operand, scope_of_instruction_[index]);
    }
    function_.name = heading.name;
    function_.unit = heading.unit;
    function_.defined = true;
    return std::move(function_);
  }

 private:
  void parse_top_statement() {
    const std::uint32_t line = tokens_.line();
    if (tokens_.peek() == ".version" && std::exchange(begun_, true))
      units_.push_back(std::exchange(module_, {}));
    if (tokens_.take_if(".managed")) return parse_managed();
    if (tokens_.take_if(".version")) return tokens_.skip_rest_of_line(line);
    if (tokens_.take_if(".target")) return parse_target(line);
    if (tokens_.take_if(".address_size")) return tokens_.expect("64");
    if (tokens_.take_if(".pragma")) return skip_past(";");
    if (tokens_.take_if(".section")) return skip_past("}");
    if (tokens_.take_if(".file")) return parse_file(line);

    const Visibility visibility = tokens_.take_if(".extern")    ? Visibility::kExternal
                                  : tokens_.take_if(".visible") ? Visibility::kVisible
                                  : tokens_.take_if(".weak") || tokens_.take_if(".common")
                                      ? Visibility::kWeak
                                      : Visibility::kPrivate;
    if (tokens_.peek() == ".entry" || tokens_.peek() == ".func") return parse_function(visibility);
    if (!space_named(tokens_.peek())) tokens_.refuse_token("a function or a variable");
    module_.variables.push_back(parse_variable());
    module_.variables.back().visibility = visibility;
    variables_[module_.variables.back().name] = {units_.size(), module_.variables.size() - 1};
    tokens_.expect(";");
  }

  void parse_target(std::uint32_t line) {
    if (const std::string_view name = tokens_.peek(); name.starts_with("sm_"))
      std::from_chars(name.begin() + 3, name.end(), architecture_);
    tokens_.skip_rest_of_line(line);
  }

  void parse_managed() {
    const auto found = variables_.find(std::string(tokens_.take_name()));
    tokens_.expect(",");
    const std::uint64_t address = tokens_.take_count(UINT64_MAX);
    tokens_.expect(";");
    // The device's compilation drops a static variable that no kernel uses.
    if (found != variables_.end() && found->second.unit == units_.size())
      module_.variables[found->second.index].host_address = address;
  }

  void skip_past(std::string_view token) {
    while (tokens_.take() != token) continue;
  }

  void parse_file(std::uint32_t line) {
    std::string& name = module_.files[static_cast<std::uint32_t>(tokens_.take_count(UINT32_MAX))];
    // A directory may come first.
    while (tokens_.peek().starts_with('"')) name = tokens_.take_string();
    tokens_.skip_rest_of_line(line);
  }

  Type parse_type() {
    const std::string_view word = tokens_.peek();
    const std::optional<Type> type = word.starts_with('.') ? type_named(word.substr(1)) : std::nullopt;
    if (!type) tokens_.refuse_token("a type of up to 64 bits");
    tokens_.take();
    return *type;
  }

  Variable parse_variable() {
    Variable variable{.line = tokens_.line()};
    const std::optional<Space> space = space_named(tokens_.peek());
    if (!space) tokens_.refuse_token("'.param'");
    variable.space = *space;
    tokens_.take();
    if (tokens_.take_if(".attribute")) skip_past(")");
    if (tokens_.take_if(".align")) variable.alignment = tokens_.take_count(4096);
    if (!std::has_single_bit(variable.alignment)) tokens_.refuse("an alignment must be a power of two");
    variable.type = parse_type();
    if (variable.type.is_predicate()) tokens_.refuse("only a register can be a predicate");
    variable.bytes = variable.type.bytes();
    variable.alignment = std::max(variable.alignment, variable.bytes);
    // ".ptr .global .align 4" describes what a parameter points at.
    while (tokens_.peek().starts_with('.') || tokens_.at_number()) tokens_.take();
    variable.name = tokens_.take_name();
    while (tokens_.take_if("[")) {
      variable.bytes *=
          tokens_.peek() == "]"
              ? 0
              : tokens_.take_count(kMaxVariableBytes / std::max<std::uint64_t>(variable.bytes, 1));
      tokens_.expect("]");
    }
    if (tokens_.take_if("=")) parse_initial(variable.initial, 0);
    const std::uint64_t given = variable.initial.size() * variable.type.bytes();
    if (variable.bytes == 0) variable.bytes = given;
    if (given > variable.bytes) tokens_.refuse(quote_word(variable.name) + " has too many initial values");
    return variable;
  }

  void parse_initial(std::vector<Operand>& values, int depth) {
    check_depth(depth);
    if (tokens_.take_if("{")) {
      if (tokens_.take_if("}")) return;
      do parse_initial(values, depth + 1);
      while (tokens_.take_if(","));
      return tokens_.expect("}");
    }
    if (tokens_.at_number()) return values.push_back(tokens_.take_number());
    Operand symbol{.kind = Kind::kName, .name = std::string(tokens_.take_name())};
    if (symbol.name == "generic" && tokens_.take_if("(")) {
      symbol.name = tokens_.take_name();
      tokens_.expect(")");
    }
    symbol.offset = parse_offset();
    values.push_back(std::move(symbol));
  }

  std::int64_t parse_offset() {
    return tokens_.take_if("+") || tokens_.peek() == "-"
               ? static_cast<std::int64_t>(tokens_.take_number().value)
               : 0;
  }

  void check_depth(int depth) const {
    if (depth > kMaxNesting) tokens_.refuse(fmt::format("brackets may nest {} deep at most", kMaxNesting));
  }

  std::size_t declare_variable() {
    function_.variables.push_back(parse_variable());
    const std::size_t index = function_.variables.size() - 1;
    scopes_[scope_].names[function_.variables.back().name] = {Kind::kVariable, index};
    return index;
  }

  std::size_t declare_parameter() {
    if (tokens_.peek() != ".param") tokens_.refuse_token("'.param'");
    return declare_variable();
  }

  void parse_heading(Visibility visibility) {
    function_ = {.visibility = visibility, .line = tokens_.line()};
    function_.is_kernel = tokens_.take() == ".entry";
    scopes_.assign(1, {});
    if (tokens_.take_if("(")) {
      function_.result = declare_parameter();
      tokens_.expect(")");
    }
    function_.name = tokens_.take_name();
    if (tokens_.take_if("(") && !tokens_.take_if(")")) {
      do function_.parameters.push_back(declare_parameter());
      while (tokens_.take_if(","));
      tokens_.expect(")");
    }
    while (tokens_.peek().starts_with('.')) parse_tuning();
  }

  void parse_function(Visibility visibility) {
    const char* start = tokens_.peek().data();
    parse_heading(visibility);
    function_.architecture = architecture_;
    function_.defined = !tokens_.take_if(";");
    if (function_.defined) function_.text = {start, tokens_.skip_block()};
    module_.functions.push_back(std::move(function_));
  }

  void parse_tuning() {
    const bool bounds_threads = tokens_.take() == ".maxntid";
    std::uint64_t product = 1;
    while (tokens_.at_number()) {
      product *= tokens_.take_count(1 << 20);
      tokens_.take_if(",");
    }
    if (bounds_threads) function_.max_threads = product;
  }

  void parse_block(int depth) {
    check_depth(depth);
    while (!tokens_.take_if("}")) {
      const std::uint32_t line = tokens_.line();
      if (tokens_.take_if("{")) {
        const std::size_t outer = scope_;
        scope_ = scopes_.size();
        scopes_.push_back({.outer = outer});
        parse_block(depth + 1);
        scope_ = outer;
      } else if (tokens_.take_if(".loc")) {
        source_.file = static_cast<std::uint32_t>(tokens_.take_count(UINT32_MAX));
        source_.line = static_cast<std::uint32_t>(tokens_.take_count(UINT32_MAX));
        tokens_.skip_rest_of_line(line);
      } else if (tokens_.take_if(".pragma") || tokens_.take_if(".callprototype")) {
        skip_past(";");
      } else if (tokens_.take_if(".reg")) {
        parse_registers(parse_type());
      } else if (tokens_.peek().starts_with(".reg.")) {
        const std::optional<Type> type = type_named(tokens_.take().substr(5));
        if (!type) tokens_.refuse("registers need a type of up to 64 bits");
        parse_registers(*type);
      } else if (space_named(tokens_.peek())) {
        declare_variable();
        tokens_.expect(";");
      } else if (!tokens_.take_if(";")) {
        parse_instruction_or_label();
      }
    }
  }

  void parse_registers(Type type) {
    do {
      const std::string name(tokens_.take_name());
      if (tokens_.take_if("<")) {
        scopes_[scope_].families[name] = {type, tokens_.take_count(UINT32_MAX)};
        tokens_.expect(">");
      } else {
        add_register(scopes_[scope_], name, type);
      }
    } while (tokens_.take_if(","));
    tokens_.expect(";");
  }

  void add_register(Scope& scope, const std::string& name, Type type) {
    scope.names[name] = {Kind::kRegister, function_.registers.size()};
    function_.registers.push_back(type);
  }

  void parse_instruction_or_label() {
    Instruction instruction{.line = tokens_.line(), .source = source_};
    if (tokens_.take_if("@")) instruction.guard = parse_operand(0);
    instruction.text = tokens_.take_name();
    if (tokens_.take_if(":")) {
      scopes_[scope_].names[instruction.text] = {Kind::kLabel, function_.body.size()};
      return;
    }
    instruction.operands = parse_operands(";", 0);
    function_.body.push_back(std::move(instruction));
    scope_of_instruction_.push_back(scope_);
  }

  std::vector<Operand> parse_operands(std::string_view end, int depth) {
    std::vector<Operand> operands;
    if (tokens_.take_if(end)) return operands;
    do operands.push_back(parse_operand(depth + 1));
    while (tokens_.take_if(","));
    tokens_.expect(end);
    return operands;
  }

  Operand parse_operand(int depth) {
    check_depth(depth);
    if (tokens_.take_if("{")) return {.kind = Kind::kVector, .items = parse_operands("}", depth)};
    if (tokens_.take_if("(")) return {.kind = Kind::kList, .items = parse_operands(")", depth)};
    if (tokens_.take_if("[")) {
      Operand address{.kind = Kind::kAddress, .items = parse_operands("]", depth)};
      if (!address.items.empty()) address.offset = std::exchange(address.items[0].offset, 0);
      return address;
    }
    if (tokens_.at_number()) return tokens_.take_number();
    Operand operand{.kind = Kind::kName, .negated = tokens_.take_if("!")};
    operand.name = tokens_.take_name();
    operand.offset = parse_offset();
    if (tokens_.take_if("|")) return {.kind = Kind::kPair, .items = {operand, parse_operand(depth + 1)}};
    return operand;
  }

  void make_if_in_family(Scope& scope, const std::string& name) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    const auto family = scope.families.find(name.substr(0, digits));
    std::uint64_t number = UINT64_MAX;
    std::from_chars(name.data() + digits, name.data() + name.size(), number);
    if (family != scope.families.end() && number < family->second.count) {
      add_register(scope, name, family->second.type);
    }
  }

  // Done when the function is complete, since a label may follow its use.
  void resolve(Operand& operand, std::size_t innermost) {
    for (Operand& item : operand.items) resolve(item, innermost);
    for (std::optional<std::size_t> at = innermost; at && operand.kind == Kind::kName;
         at = scopes_[*at].outer) {
      Scope& scope = scopes_[*at];
      if (!scope.names.contains(operand.name)) make_if_in_family(scope, operand.name);
      if (const auto found = scope.names.find(operand.name); found != scope.names.end()) {
        operand.kind = found->second.kind;
        operand.value = found->second.index;
      }
    }
  }

  struct Declared {
    std::size_t unit, index;
  };

  Tokens tokens_{""};
  std::vector<Module> units_;  // the files before this one
  bool begun_ = false;
  std::uint32_t architecture_ = 0;
  Module module_;
  std::unordered_map<std::string, Declared> variables_;
  Function function_;
  std::vector<Scope> scopes_;
  std::size_t scope_ = 0;
  std::vector<std::size_t> scope_of_instruction_;
  SourceLine source_;
};

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  using enum Type::Kind;
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"b8", {kBits, 8}},       {"b16", {kBits, 16}},          {"b32", {kBits, 32}},
      {"b64", {kBits, 64}},     {"u8", {kUnsigned, 8}},        {"u16", {kUnsigned, 16}},
      {"u32", {kUnsigned, 32}}, {"u64", {kUnsigned, 64}},      {"s8", {kSigned, 8}},
      {"s16", {kSigned, 16}},   {"s32", {kSigned, 32}},        {"s64", {kSigned, 64}},
      {"f16", {kFloat, 16}},    {"f16x2", {kFloat, 16, true}}, {"f32", {kFloat, 32}},
      {"f64", {kFloat, 64}},    {"bf16", {kBrainFloat, 16}},   {"bf16x2", {kBrainFloat, 16, true}},
      {"pred", {kPredicate, 1}}};
  for (const auto& [known, type] : kTypes) {
    if (known == name) return type;
  }
  return std::nullopt;
}

Module parse_module(std::span<const std::string_view> pieces) {
  std::size_t bytes = 0;
  for (const std::string_view piece : pieces) bytes += piece.size();
  if (bytes > kMaxModuleBytes)
    throw InputError("the PTX has {} bytes, and the limit is {}", bytes, kMaxModuleBytes);
  return Parser().parse(pieces);
}

Function read_function(const Module& module, const Function& heading) {
  if (heading.text.size() > kMaxFunctionBytes) {
    throw InputError("PTX line {}: the function has {} bytes of PTX, and the limit is {}; split it",
                     heading.line, heading.text.size(), kMaxFunctionBytes);
  }
  Function function = Parser().parse_whole(heading);
  link_body(function, module);
  return function;
}

}  // namespace cnuas::gpu::ptx
