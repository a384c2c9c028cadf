#include "gpu/function/calls.h"

#include <sstream>

namespace cnuas::gpu::function {

// Words with spaces between; a PTX name has none in it.
std::string describe_module(const ModuleInfo& module) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << module.id;
  for (const auto& [name, symbol] : module.variables)
    text << " variable " << name << ' ' << symbol.address << ' ' << symbol.bytes;
  for (const auto& [name, index] : module.kernels) text << " kernel " << name << ' ' << index;
  return text.str();
}

ModuleInfo read_module_description(const std::string& text) {
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  ModuleInfo module;
  words >> module.id;
  for (std::string kind, name; words >> kind >> name;) {
    if (kind == "variable") {
      words >> module.variables[name].address >> module.variables[name].bytes;
    } else {
      words >> module.kernels[name];
    }
  }
  return module;
}

std::string describe_kernel(const KernelInfo& kernel) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << kernel.parameter_bytes << ' ' << kernel.local_bytes << ' ' << kernel.shared_bytes << ' '
       << kernel.max_threads << ' ' << kernel.prints << ' ' << kernel.uses_heap << ' ' << kernel.architecture;
  for (const Slot& slot : kernel.parameters) text << ' ' << slot.offset << ' ' << slot.bytes;
  return text.str();
}

KernelInfo read_kernel_description(const std::string& text) {
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  KernelInfo kernel;
  words >> kernel.parameter_bytes >> kernel.local_bytes >> kernel.shared_bytes >> kernel.max_threads >>
      kernel.prints >> kernel.uses_heap >> kernel.architecture;
  for (Slot slot; words >> slot.offset >> slot.bytes;) kernel.parameters.push_back(slot);
  return kernel;
}

}  // namespace cnuas::gpu::function
