#include "gpu/compiler/host_symbols.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <memory>
#include <set>
#include <sstream>

#include "gpu/ptx/module.h"

namespace cnuas::gpu::compiler {
namespace {

constexpr std::string_view kStub = "__device_stub__";

std::string demangled_without_stub(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  std::string plain = text ? text.get() : "";
  if (const std::size_t at = plain.find(kStub); at != std::string::npos) plain.erase(at, kStub.size());
  return plain;
}

// A mangled name has its length in front, straight after a scope's name that may itself end in digits.
std::string kernels_own_name(const std::string& stub) {
  const std::size_t at = stub.find(kStub);
  std::string rest = stub.substr(at + kStub.size());
  if (at == 0) return rest;
  constexpr std::size_t kMostDigits = 4;
  for (std::size_t digits = 1; digits <= std::min(at, kMostDigits) && std::isdigit(stub[at - digits]) != 0;
       ++digits) {
    const std::size_t length = std::stoul(stub.substr(at - digits, digits));
    if (length <= kStub.size()) continue;
    std::string name = fmt::format("{}{}{}", stub.substr(0, at - digits), length - kStub.size(), rest);
    if (demangled_without_stub(name) == demangled_without_stub(stub)) return name;
  }
  return stub;
}

// The device itself has these, as the C library does: malloc, vprintf and the maths functions.
bool is_built_in(const std::string& name) {
  return name.starts_with("__") || dlsym(RTLD_DEFAULT, name.c_str()) != nullptr;
}

}  // namespace

std::string symbol_corrections(const std::string& symbols) {
  std::string options;
  std::istringstream lines(symbols);
  for (std::string symbol; std::getline(lines, symbol);) {
    if (symbol.find(kStub) != std::string::npos) {
      options += fmt::format("--redefine-sym={}={}\n", symbol, kernels_own_name(symbol));
    } else if (symbol.starts_with("__cudaRegisterLinkedBinary")) {
      options += fmt::format("--redefine-sym={}=__cnuasRegisterLinkedBinary\n", symbol);
    } else if (symbol.starts_with("__fatbinwrap")) {
      options += fmt::format("--localize-symbol={}\n", symbol);
    }
  }
  return options;
}

std::string device_symbols_for_linker(std::string_view ptx) {
  const ptx::Module module = ptx::parse_module(ptx);
  std::string assembly;
  std::set<std::string> imported, defined;
  const auto define = [&](const auto& symbol) {
    defined.insert(symbol.name);
    if (symbol.visibility == ptx::Visibility::kPrivate) return;
    assembly += fmt::format("{0} \"__device__ {1}\"\n.hidden \"__device__ {1}\"\n\"__device__ {1}\":\n",
                            symbol.visibility == ptx::Visibility::kWeak ? ".weak" : ".globl", symbol.name);
  };
  for (const ptx::Function& function : module.functions) {
    if (function.is_kernel) continue;
    function.defined ? define(function) : void(imported.insert(function.name));
  }
  for (const ptx::Variable& variable : module.variables) {
    if (variable.visibility != ptx::Visibility::kExternal) define(variable);
    if (variable.visibility == ptx::Visibility::kExternal && !variable.is_dynamic_shared())
      imported.insert(variable.name);
  }
  for (const std::string& name : imported) {
    if (!defined.contains(name) && !is_built_in(name))
      assembly += fmt::format(".hidden \"__device__ {0}\"\n.long \"__device__ {0}\" - .\n", name);
  }
  return ".pushsection .rodata\n" + assembly + ".popsection\n";
}

}  // namespace cnuas::gpu::compiler
