#include "gpu/ptx/link.h"

#include <set>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::gpu::ptx {
namespace {

using Names = std::set<std::string>;

bool is_mangled_as_static(const std::string& name) {
  return name.starts_with("_ZL") || name.find("_GLOBAL__N_") != std::string::npos;
}

void rename(std::vector<Operand>& operands, const Names& own, std::size_t unit) {
  for (Operand& operand : operands) {
    if (operand.kind == Operand::Kind::kName && own.contains(operand.name))
      operand.name = private_name(operand.name, unit);
    rename(operand.items, own, unit);
  }
}

}  // namespace

std::string private_name(const std::string& name, std::size_t unit) {
  return fmt::format("{}{}{}", name, kPrivateMark, unit);
}

Module link(std::vector<Module> units) {
  // Clang lists in this what the host uses, kernels of other files too, only so that a linker keeps it.
  for (Module& unit : units)
    std::erase_if(unit.variables,
                  [](const Variable& variable) { return variable.name == "__clang_gpu_used_external"; });
  if (units.size() == 1) return std::move(units[0]);
  Module whole{.units = {}};
  Names exported;
  for (std::size_t number = 0; number < units.size(); ++number) {
    Module& unit = units[number];
    Names own;
    const auto define = [&](auto& symbol) {
      if (symbol.visibility == Visibility::kVisible && !exported.insert(symbol.name).second) {
        throw InputError("PTX line {}: {} is defined in two source files; make it static or inline",
                         symbol.line, quote_word(symbol.name));
      }
      if (symbol.visibility == Visibility::kPrivate)
        symbol.name = private_name(*own.insert(symbol.name).first, number);
    };
    // Clang makes visible whatever the host must find, static or not. The host asks for each by its file.
    for (Variable& variable : unit.variables) {
      if (variable.visibility == Visibility::kVisible && is_mangled_as_static(variable.name))
        variable.visibility = Visibility::kPrivate;
      define(variable);
    }
    std::erase_if(unit.functions, [](const Function& function) { return !function.defined; });
    for (Function& function : unit.functions) {
      if (function.is_kernel) function.visibility = Visibility::kPrivate;
      define(function);
    }

    const std::uint32_t first_file = whole.files.empty() ? 0 : whole.files.rbegin()->first;
    for (const auto& [key, name] : unit.files) whole.files[first_file + key] = name;
    for (Variable& variable : unit.variables) {
      rename(variable.initial, own, number);
      whole.variables.push_back(std::move(variable));
    }
    for (Function& function : unit.functions) {
      function.unit = number;
      whole.functions.push_back(std::move(function));
    }
    whole.units.push_back({std::move(own), first_file});
  }
  return whole;
}

void link_body(Function& function, const Module& whole) {
  const Unit& unit = whole.units[function.unit];
  for (Instruction& instruction : function.body) {
    rename(instruction.operands, unit.private_names, function.unit);
    if (instruction.source.line != 0) instruction.source.file += unit.first_file;
  }
}

}  // namespace cnuas::gpu::ptx
